"""In-place operators, buffers, no_grad and sizes mean what they do in PyTorch. Each conversion checks itself."""

import random
from unittest import mock

import nncc.torch
import numpy as np
import torch
from nncc.torch._rules import RULES, Call
from support import Case, Forward
from torch import nn, randn
from torch.export import Dim
from torch.nn import functional


class Semantics(Case):
    def test_a_write_through_a_view_reaches_the_other_views(self):
        def forward(_, x):
            y = x * 2
            flat, before = y.flatten(1), y.clone()
            y[:, 1].mul_(y[:, 0].clone())
            y.transpose(1, 2)[:, ::2] += 1
            y.diagonal(0, 1, 2).zero_()
            y[y > 2] = -1
            first, _ = y.split([1, 2], 2)
            return flat, before, first.unsqueeze_(0).sum(0)

        module, x = Forward(forward), randn(5, 3, 3)
        for got, wanted in zip(nncc.torch.compile(module, (x,)).predict(x[:4]), module(x[:4]), strict=True):
            self.assert_close(got, wanted)

    def test_buffers_change_in_order_and_no_grad_stops_gradients(self):
        def forward(self, x):
            old = self.average.clone()
            y = self.fc(x)
            if self.training:
                with torch.no_grad():
                    self.average.lerp_(y.mean(0), 0.5)
                    self.fc.bias.clamp_(-0.1, 0.1)
                self.calls += 1
                self.last = y.detach().amax(0)
            with torch.no_grad():
                scale = y.abs().mean()
            return self.fc(y - old + self.average) * scale + self.calls

        buffers = {"average": randn(3), "calls": torch.tensor(4), "last": randn(3)}
        module, x = Forward(forward, fc=nn.Linear(3, 3), **{k: nn.Buffer(v) for k, v in buffers.items()}), randn(4, 3)
        self.convert(module, x)
        optimizer = torch.optim.SGD([module.fc.weight], 0.1)
        model = nncc.torch.compile(module, (x,), loss=torch.sum, optimizer=optimizer, check=False)
        for _ in range(2):
            optimizer.zero_grad()
            module(x).sum().backward()
            optimizer.step()
            model.train_step(x)
        self.assert_state(model, module)

    def test_sizes_vary_and_may_be_computed_with(self):
        def forward(self, x):
            rows, length = len(x), x.shape[1]
            x = x + self.places[:length] + torch.arange(length)[:, None] / length**0.5
            x = self.lstm(x)[0].reshape(rows * length, 2).tanh().view(rows, length, 2)
            return torch.cat([x[:, 1:], x[:, :1] * rows], 1)

        module = Forward(forward, places=nn.Parameter(randn(20, 4)), lstm=nn.LSTM(4, 2, batch_first=True))
        shapes = [{1: Dim("length", min=3, max=20)}]
        model, x = nncc.torch.compile(module, (randn(1, 6, 4),), max_rows=5, dynamic_shapes=shapes), randn(5, 17, 4)
        self.assert_close(model.predict(x), module(x))

    def test_a_length_may_be_shifted_and_pooled(self):
        def forward(_, x):
            return x[:, :-1].reshape(-1, 4), functional.max_pool1d(x.transpose(1, 2), 2)

        x, shapes = randn(5, 9, 4), [{0: Dim("batch", max=5), 1: Dim("length", max=9)}]
        with torch.no_grad():
            model = nncc.torch.compile(Forward(forward), (x[:2, :6].numpy(),), dynamic_shapes=shapes)
        for got, wanted in zip(model.predict(x), forward(None, x), strict=True):
            self.assert_close(got, wanted)

    def test_fixed_shapes_may_be_scalars_and_inputs_may_have_names(self):
        class Named(nn.Module):
            def forward(self, gain, pair, power=1):
                return {"total": gain * (pair[0] @ pair[1]) ** power, "nothing": None}

        inputs = {"pair": (randn(2, 3), randn(3)), "gain": torch.tensor(2.0), "power": 3}
        model = nncc.torch.compile(Named(), inputs, dynamic=False)
        got = model.predict(pair0=inputs["pair"][0], pair1=inputs["pair"][1], gain=2)
        self.assert_close(got, Named()(**inputs)["total"])

    def test_an_in_place_operator_keeps_its_own_defaults(self):
        module, x = nn.Sequential(nn.PReLU(), nn.Dropout1d(0.5)), torch.ones(2, 2000, 1)
        optimizer = torch.optim.SGD(module.parameters())
        model = nncc.torch.compile(module, (x,), loss=torch.mean, optimizer=optimizer, check=False)
        self.assertAlmostEqual(1, model.train_step(x), delta=0.06)

    def test_a_tensor_may_be_filled_with_a_size_or_a_large_integer(self):
        self.convert(Forward(lambda _, x: (x.new_full((2,), x.shape[0]), torch.full((2,), 2**40 + 1))), randn(3, 2))

    def test_a_loss_may_check_its_arguments(self):
        module, x, y = nn.Linear(3, 2), randn(4, 3), randn(4)
        loss = Forward(lambda self, both, y: self.inner(both[:, 0], y, both[:, 1].exp()), inner=nn.GaussianNLLLoss())
        self.assert_close(nncc.torch.compile(module, (x,), (y,), loss).eval_step(x, y), loss(module(x), y))

    def test_constants_are_computed_as_pytorch_does(self):
        def forward(self, x):
            angles = torch.linspace(0, 1e6, 3, dtype=torch.float64).cos().float()
            return x * angles * self.table.det().item() + (torch.arange(1, 4) * 8.0).log2().long()

        self.assertIn("nn_constant", self.convert(Forward(forward, table=torch.eye(2) * 3), randn(2, 3)))


class Refusals(Case):
    def test_every_operator_without_a_translation_is_named_at_once(self):
        def solve(_, x):
            torch.linalg.eigvalsh(x)  # not used, so it does no harm
            return torch.linalg.det(x)

        def forward(self, x):
            return self.solver(x).i0() + x.double().sum().float() + x[x > 0].sum()

        text = self.refusal(Forward(forward, solver=Forward(solve)), randn(2, 3, 3))
        self.assertRegex(text, r"aten.linalg_det in solver \(Forward\), at .*\.py:\d+: ")
        for part in ("aten.i0", "torch.float64", "aten.index"):
            self.assertIn(part, text)
        self.assertNotIn("eigvalsh", text)

    def test_control_flow_by_value_says_so(self):
        text = self.refusal(nn.Sequential(Forward(lambda _, x: x if x.sum() > 0 else -x)), randn(2, 3))
        self.assertRegex(
            text, r"in 0 \(Forward\), at .*test_semantics.py:\d+: control flow .* depends on a tensor's values"
        )

    def test_a_branch_on_a_size_must_hold_at_every_size(self):
        module = Forward(lambda _, x: x * 2 if len(x.shape) and x.shape[0] < 5 else x)
        self.assertIn("fails when rows is 5", self.refusal(module, randn(3, 2)))
        self.assertIn("fails when rows is 4", self.refusal(Forward(lambda _, x: x.view(3, 2) + 1), randn(3, 2)))
        self.assertIn(
            "when rows is 1", self.refusal(Forward(lambda _, x: x[0] * x if x.shape[0] == 1 else x), randn(3, 2))
        )
        self.assertIn("rows is from 1 to 4", self.convert(module, randn(3, 2), max_rows=4))

    def test_a_branch_on_a_size_of_one_is_found_by_the_check(self):
        x, shapes = randn(2, 5, 4), [{1: Dim("length", max=9)}]
        cases = {
            "when length is 1": lambda _, x: x.squeeze(1).softmax(1),
            "when length is 2": lambda _, x: x if x[:, 1:].shape[1] == 1 else -x,
            "when length is 8": lambda _, x: x if x.shape[1] == 8 else -x,
            "when rows is 1": lambda self, x: x if self.training and x.shape[0] == 1 else -x,
        }
        for message, forward in cases.items():
            with self.subTest(message):
                self.assertIn(message, self.refusal(Forward(forward), x, dynamic_shapes=shapes))

    def test_a_call_below_the_least_size_is_refused(self):
        module, shapes = Forward(lambda _, x: x * 2 if x.shape[1] >= 4 else x), [{1: Dim("length", min=4, max=9)}]
        model = nncc.torch.compile(module, (randn(2, 5),), dynamic_shapes=shapes, check=False)
        with self.assertRaisesRegex((nncc.Error, ValueError), "from 4 to 9"):
            model.predict(randn(2, 3))

    def test_a_mode_that_changes_weights_is_refused_before_it_does(self):
        class Merging(nn.Linear):
            def train(self, mode=True):
                self.change(self.weight)
                return super().train(mode)

        changes = (lambda w: w.data.add_(1), lambda w: setattr(w, "data", w + 1), lambda w: w.requires_grad_(False))
        for change in changes:
            module = Merging(2, 2)
            module.change, before = change, module.weight.clone()
            self.assertRegex(self.refusal(module, randn(2, 2)), r"train\(\) .*weight")
            self.assertTrue(torch.equal(before, module.weight) and module.weight.requires_grad)

    def test_weights_that_overlap_are_not_untied_silently(self):
        module = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 3))
        module[1].weight = nn.Parameter(module[0].weight.t())
        self.assertIn("0.weight and 1.weight are different views", self.refusal(module, randn(2, 3)))

    def test_a_gradient_of_ones_own_is_not_lost_silently(self):
        class Reverse(torch.autograd.Function):
            forward = staticmethod(lambda _, x: x.clone())
            backward = staticmethod(lambda _, gradient: -gradient)

        self.assertIn(
            "Reverse is a torch.autograd", self.refusal(Forward(lambda _, x: Reverse.apply(x)), randn(2), check=False)
        )
        module = nn.Sequential(nn.Linear(2, 2))
        module[0].weight.register_hook(torch.neg)
        self.assertIn("0.weight has a backward hook", self.refusal(module, randn(2, 2), check=False))
        module = Forward(
            lambda _, x: (y := x * module.gain, y.register_hook(torch.neg))[0], gain=nn.Parameter(randn(2))
        )
        self.assertIn("a tensor gets a backward hook", self.refusal(module, randn(2, 2), check=False))

    def test_state_in_an_attribute_is_not_lost_silently(self):
        def remember(self, x):
            self.last = x.sum() + self.last
            return x + self.last

        def cache(self, x):
            self.last = torch.arange(2) if self.last is None else self.last
            return functional.dropout(x + self.last, training=self.training)

        for last in (0.0, torch.zeros(()), nn.Buffer(torch.zeros(()), persistent=False)):
            module = nn.Sequential(Forward(remember, last=last))
            self.assertIn("0.last", self.refusal(module, randn(3, 2), check=False))
        counting = Forward(lambda self, x: setattr(self, "calls", self.calls + 1) or x * (self.calls > 99), calls=0)
        self.assertIn("each call changes calls", self.refusal(counting, randn(2)))
        self.convert(Forward(cache, last=None), randn(3, 2))

    def test_draws_outside_pytorch_are_not_frozen_silently(self):
        for draw in (random.random, np.random.rand):
            module = Forward(lambda _, x, draw=draw: x if draw() < 0.999 else -x)
            self.assertIn("Python's or NumPy's generator", self.refusal(module, randn(2)))
        generator = np.random.default_rng(0)
        self.assertIn("a second call", self.refusal(Forward(lambda _, x: x * generator.random()), randn(2)))

    def test_a_gradient_inside_the_module_says_what_to_use(self):
        module = Forward(lambda _, x: torch.autograd.grad(x.requires_grad_().sin().sum(), x, create_graph=True))
        self.assertIn("nn_grad", self.refusal(module, randn(2)))

    def test_the_check_finds_a_wrong_value_and_a_wrong_gradient(self):
        module = nn.Sequential(nn.Linear(3, 3), nn.Dropout(), nn.Tanh())
        with mock.patch.dict(RULES, {torch.ops.aten.tanh: lambda _, x: Call("nn_tanh", x * 1.001)}):
            self.assertIn("output is off by", self.refusal(module, randn(4, 3)))
        with mock.patch.dict(RULES, {torch.ops.aten.tanh: lambda _, x: Call("nn_tanh", (x + x.detach()) / 2)}):
            self.assertIn("the gradient of 0.weight is off by", self.refusal(module, randn(4, 3)))

    def test_examples_and_state_that_do_not_fit(self):
        add = Forward(lambda _, a, b: a + b)
        self.assertIn("but x has 2, x2 has 1", self.refusal(add, randn(2), randn(1)))
        self.assertIn("x is torch.float64", self.refusal(add, randn(2).double(), randn(2)))
        self.assertIn("weight is torch.float16; convert", self.refusal(nn.Linear(2, 2).half(), randn(2, 2)))
        self.assertIn("a limit of its own", self.refusal(nn.ReLU(), randn(2, 3), dynamic_shapes=[{1: Dim("n")}]))
        hidden = Forward(lambda self, x: x + self.seen.add_(1), seen=nn.Buffer(randn(1), persistent=False))
        self.assertIn("it changes seen, which is not in the state_dict", self.refusal(hidden, randn(2)))
