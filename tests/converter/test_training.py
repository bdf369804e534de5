"""compile: losses, optimizers, and the way to a C++ program and back."""

import copy
import subprocess

import nncc.torch
import safetensors.torch
import torch
from nncc._installation import find_compiler
from support import Case, Forward
from torch import nn, optim, randint, randn
from torch.nn import functional

OPTIMIZERS = {
    "SGD": lambda groups: optim.SGD(groups, 0.1, momentum=0.9, dampening=0.3, weight_decay=0.01),
    "Adam": lambda groups: optim.Adam(groups, 0.01, (0.8, 0.9), weight_decay=0.1, amsgrad=True),
    "AdamW": lambda groups: optim.AdamW(groups, 0.01, eps=1e-4, maximize=True),
    "RMSprop": lambda groups: optim.RMSprop(groups, 0.01, 0.9, momentum=0.5, centered=True),
}

PROGRAM = """
#include "tuned.h"
#include <vector>

int main() {
  std::vector<float> x(4 * 5, 0.5f);
  std::vector<int64_t> y{0, 1, 2, 1};
  nncc_model *model;
  float loss;
  return nncc_create(&tuned_program, nullptr, &model) || nncc_load(model, "tuned.safetensors", 0) ||
         tuned_train_step(model, 4, x.data(), y.data(), &loss) ||
         nncc_save_matching(model, "after.safetensors", "!opt.*,!nncc.*");
}
"""


def network():
    return nn.Sequential(nn.Linear(5, 6, bias=False), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 6), nn.Linear(6, 3))


def step(module, optimizer, loss, x, y):
    optimizer.zero_grad()
    (value := loss(module(x), y)).backward()
    optimizer.step()
    return value


class Training(Case):
    def test_optimizers_go_on_from_their_state_with_their_groups(self):
        for name, make in OPTIMIZERS.items():
            with self.subTest(name):
                module, x, y = network(), randn(8, 5), randint(3, (8,))
                module[1].bias.requires_grad_(False)
                head = {"params": module[4].parameters(), "lr": 0.03, "weight_decay": 0, "name": "head"}
                optimizer, loss = make([{"params": module[:2].parameters()}, head]), functional.cross_entropy
                step(module, optimizer, loss, x, y)
                model = nncc.torch.compile(module, (x[:2],), (y[:2],), loss, optimizer, max_rows=8, check=False)
                self.assertAlmostEqual(0.03, model.get("opt.groups.head.lr"))
                for _ in range(3):
                    self.assert_close(model.train_step(x, y), step(module, optimizer, loss, x, y))
                self.assert_state(model, module)

    def test_the_module_the_optimizer_and_the_generator_stay_as_they_were(self):
        module, x = nn.Sequential(network(), nn.Dropout()), randn(4, 5)
        module[0][1].eval()
        optimizer, before, generator = optim.Adam(module.parameters()), copy.deepcopy(module), torch.get_rng_state()
        model = nncc.torch.compile(module, (x,), loss=torch.sum, optimizer=optimizer)
        torch.testing.assert_close(module.state_dict(), before.state_dict(), rtol=0, atol=0)
        self.assertEqual([m.training for m in before.modules()], [m.training for m in module.modules()])
        self.assertTrue(all(p.grad is None for p in module.parameters()) and not optimizer.state)
        self.assertTrue(torch.equal(generator, torch.get_rng_state()))
        self.assert_state(model, module)

    def test_a_hook_that_the_first_call_adds_is_added_once(self):
        def forward(self, x):
            self.hook = self.hook or self.fc.register_forward_hook(lambda *call: call[2] * 2)
            return self.fc(x)

        module, x = Forward(forward, fc=nn.Linear(2, 2), hook=None), randn(3, 2)
        wanted = module.fc(x) * 2
        self.assert_close(nncc.torch.compile(module, (x,)).predict(x), wanted)
        self.assert_close(module(x), wanted)

    def test_a_loss_may_have_parameters_and_use_the_modules(self):
        def score(self, prediction, target):
            penalty = sum(p.square().sum() for p in module.parameters())
            return functional.mse_loss(prediction, target) * self.gain.exp() + 0.1 * penalty

        module, loss, x, y = nn.Linear(5, 2), Forward(score, gain=nn.Parameter(randn(()))), randn(4, 5), randn(4, 2)
        optimizer = optim.SGD([*module.parameters(), loss.gain], 0.1)
        model = nncc.torch.compile(module, (x,), (y,), loss, optimizer)
        self.assert_close(model.train_step(x, y), step(module, optimizer, loss, x, y))
        self.assert_state(model, module)
        self.assert_close(model.get("nncc_loss.gain"), loss.gain)

    def test_a_loss_keeps_its_own_mode(self):
        loss = Forward(lambda self, y, x: functional.mse_loss(y, self.teacher(x)), teacher=network().eval())
        module, x = nn.Linear(5, 3), randn(4, 5)
        optimizer = optim.SGD(module.parameters())
        with torch.no_grad():
            model = nncc.torch.compile(module, (x,), (x,), loss, optimizer)
        self.assert_close(model.train_step(x, x), step(module, optimizer, loss, x, x))

    def test_a_refusal_leaves_earlier_files(self):
        module, x, output = nn.Linear(2, 2), randn(3, 2), self.folder / "model.so"
        nncc.torch.compile(module, (x,), output=output, check=False)
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        optimizer, module.weight.grad = optim.Adam(module.parameters()), torch.ones(2, 2)
        optimizer.step()
        with self.assertRaisesRegex(nncc.torch.ConversionError, "has no exp_avg for bias"):
            nncc.torch.compile(module, (x,), loss=torch.sum, optimizer=optimizer, output=output, check=False)
        self.assertEqual(before, {path: path.read_bytes() for path in self.folder.iterdir()})
        safetensors.torch.save_file({"theirs": x}, self.folder / "model.safetensors", {"format": "pt"})
        with self.assertRaisesRegex(FileExistsError, "not from an earlier conversion"):
            nncc.torch.compile(module, (x,), output=output)

    def test_a_scheduler_gets_a_warning(self):
        module = nn.Linear(2, 2)
        optimizer = optim.lr_scheduler.LambdaLR(optim.SGD(module.parameters()), lambda step: step / 100).optimizer
        with self.assertWarnsRegex(UserWarning, "the rate stays at 0 "):
            nncc.torch.compile(module, (randn(3, 2),), loss=torch.sum, optimizer=optimizer, check=False)

    def test_a_loss_alone_scores(self):
        module, x, y = network(), randn(4, 5), randn(4, 3)
        model = nncc.torch.compile(module, (x,), (y,), nn.L1Loss())
        self.assert_close(model.eval_step(x, y), functional.l1_loss(module.eval()(x), y))

    def test_what_cannot_train_is_refused(self):
        module, x = nn.Linear(2, 2), randn(3, 2)
        hooked = optim.SGD(module.parameters())
        hooked.register_step_pre_hook(print)
        cases = {
            "a hook on its step": (torch.sum, hooked),
            "must be SGD, Adam, AdamW or RMSprop": (torch.sum, optim.Adagrad(module.parameters())),
            "no parameter of the module": (torch.sum, optim.SGD(nn.Linear(1, 1).parameters())),
            "an optimizer needs a loss": (None, optim.SGD(module.parameters())),
            "the loss must be one float": (torch.abs, optim.SGD(module.parameters())),
        }
        for message, (loss, optimizer) in cases.items():
            with self.subTest(message), self.assertRaisesRegex(nncc.torch.ConversionError, message):
                nncc.torch.compile(module, (x,), loss=loss, optimizer=optimizer)

    def test_a_cpp_program_trains_an_archive_and_pytorch_takes_the_weights_back(self):
        module, x, y = nn.Sequential(nn.Linear(5, 3)), torch.full((4, 5), 0.5), torch.tensor([0, 1, 2, 1])
        optimizer, loss = optim.SGD(module.parameters(), 0.1, 0.9), functional.cross_entropy
        nncc.torch.compile(module, (x,), (y,), loss, optimizer, output=self.folder / "tuned.a")
        (self.folder / "main.cpp").write_text(PROGRAM)
        prefix = find_compiler().parent.parent
        libraries = ["tuned.a", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lnncc_runtime"]
        subprocess.run(["c++", "main.cpp", f"-I{prefix}/include", *libraries], cwd=self.folder, check=True)
        subprocess.run(["./a.out"], cwd=self.folder, check=True)
        step(module, optimizer, loss, x, y)
        after = safetensors.torch.load_file(self.folder / "after.safetensors")
        torch.testing.assert_close(after, dict(module.state_dict()))

    def test_files_are_written_for_another_target(self):
        flags = ["-target", "nvptx", "-o", str(self.folder / "net.o")]
        nncc.torch.compile(nn.Linear(2, 2), (randn(3, 2),), flags=flags)
        self.assertEqual(["net.h", "net.o", "net.safetensors"], sorted(path.name for path in self.folder.iterdir()))
        self.assertIn(b".target sm_80", (self.folder / "net.o").read_bytes())
