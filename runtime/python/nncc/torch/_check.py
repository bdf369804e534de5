"""Compiles a conversion for this machine, and compares its results, gradients and buffers with PyTorch's."""

import dataclasses
import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import torch

from .._library import Error
from .._model import Model, load
from ._build import build, function_text
from ._comparison import NUDGES, Results, differences
from ._draws import FIXED_DRAWS, FixedDraws, pattern
from ._errors import ConversionError
from ._ports import Extent, Port, describe, extents_of
from ._spelling import string
from ._variables import Variables, replaced_data


@dataclasses.dataclass(frozen=True)
class Subject:
    """A converted function in one mode, and its original."""

    ports: Sequence[Port]
    outputs: Sequence[str]
    call: str  # in C, with a variable for each port
    c_type: str
    original: Callable[[Sequence[torch.Tensor]], Sequence[torch.Tensor]]
    differentiated: Sequence[str] = ()  # the inputs whose gradients are compared
    doubts: Sequence[Mapping[Extent, int]] = ()

    def other_sizes(self) -> list[Mapping[Extent, int]]:
        """PyTorch traces as if no size could be 1, so the least is tried too."""
        found = [*self.doubts]
        for extent in extents_of(self.ports):
            sizes = {extent.least, extent.example + 1} - {extent.example}
            found += [{extent: size} for size in sorted(sizes) if size <= extent.most]
        return [sizes for k, sizes in enumerate(found) if sizes not in found[:k]]

    def forward_text(self, name: str) -> str:
        others = self.other_sizes()
        statements = self.statements(lambda extent: max([extent.example, *(s.get(extent, 0) for s in others)]))
        return function_text(name, statements + self.output_statements())

    def statements(self, limit: Callable[[Extent], int] | None) -> list[str]:
        """They declare the inputs, and leave the result in `result_`. With no limits, the sizes are the example's."""
        fixed = limit is None
        sizes = [extent.declaration(limit(extent)) for extent in extents_of(self.ports)] if limit else []
        return [*sizes, *(port.declaration(fixed) for port in self.ports), f"{self.c_type} result_ = {self.call};"]

    def result(self, name: str) -> str:
        return f"result_.{name}" if len(self.outputs) > 1 else "result_"

    def output_statements(self) -> list[str]:
        return [f"nn_output({string(name)}, {self.result(name)});" for name in self.outputs]


class Check:
    def __init__(
        self, variables: Variables, evaluation: Subject, training: Subject | None, nudges: int = NUDGES
    ) -> None:
        self._nudges = nudges
        self._variables, self._evaluation, self._training = variables, evaluation, training
        self._generator = torch.Generator().manual_seed(0)
        self._trained = [variable for variable in variables if variable.trains]

    def _nudged(self, tensor: torch.Tensor, nudge: float) -> torch.Tensor:
        if not nudge or not tensor.is_floating_point():
            return tensor.clone()
        return tensor * (1 + nudge * torch.randn(tensor.shape, generator=self._generator).to(tensor))

    def _in_pytorch(
        self, run: Callable[[list[torch.Tensor]], Results], inputs: Sequence[torch.Tensor], nudge: float
    ) -> Results:
        """The run gets copies of the module's tensors."""
        nudged = functools.partial(self._nudged, nudge=nudge)
        with replaced_data((variable.tensor for variable in self._variables), nudged), FixedDraws():
            return run([*map(nudged, inputs)])

    def _differentiated(self, subject: Subject) -> list[Port]:
        return [port for port in subject.ports if port.name in subject.differentiated]

    def _training_text(self, subject: Subject, weights: Mapping[str, torch.Tensor]) -> str:
        """One backward pass from a weighted sum of the results. Gradients go to variables, which have no limit."""
        assigned = {k: variable for k, variable in enumerate(self._trained) if variable.is_assigned}
        statements = [f"nn_tensor old{k}_ = nn_param({string(v.key)}, {zeros(v.tensor)});" for k, v in assigned.items()]
        statements += [*subject.statements(None), *subject.output_statements(), "nn_tensor sum_ = nn_zeros();"]
        for name, weight in weights.items():
            shape = "".join(f", {size}" for size in weight.shape)
            product = f'nn_mul({subject.result(name)}, nn_input("weight_of_{name}", NN_F32{shape}))'
            statements.append(f"sum_ = nn_add(sum_, nn_sum({product}));")
        values = [
            *(f"nn_read({string(v.key)})" for v in self._trained),
            *(p.name for p in self._differentiated(subject)),
        ]
        if values:
            statements += [
                f"const nn_tensor values_[] = {{{', '.join(values)}}};",
                f"nn_tensor *gradients_ = nn_grads(sum_, ((nn_parameters){{{len(values)}, NULL, values_}}));",
            ]
        statements += [f"gradients_[{k}] = nn_add(gradients_[{k}], nn_grad(sum_, old{k}_));" for k in assigned]
        for k, like in enumerate(
            [*(v.tensor for v in self._trained), *(p.example for p in self._differentiated(subject))]
        ):
            statements.append(f'nn_state("checked gradient {k}", {zeros(like)});')
            statements.append(f'nn_assign("checked gradient {k}", gradients_[{k}]);')
        return function_text("train", statements)

    def _trained_in_pytorch(self, subject: Subject, inputs: list[torch.Tensor]) -> Results:
        given = dict(zip((port.name for port in subject.ports), inputs, strict=True))
        leaves = {variable.key: variable.tensor for variable in self._trained}
        leaves |= {
            f"the input {port.name}": given[port.name].requires_grad_() for port in self._differentiated(subject)
        }
        outputs = subject.original([tensor.clone() for tensor in inputs])
        results = dict(zip(subject.outputs, outputs, strict=True))
        total = sum((y * weight_for(y)).sum() for y in results.values() if y.requires_grad)
        is_constant = not leaves or not isinstance(total, torch.Tensor)
        gradients = (
            [None] * len(leaves) if is_constant else torch.autograd.grad(total, [*leaves.values()], allow_unused=True)
        )
        for (name, leaf), gradient in zip(leaves.items(), gradients, strict=True):
            results[f"the gradient of {name}"] = torch.zeros_like(leaf) if gradient is None else gradient.to_dense()
        return results | {
            f"{v.key} after the call": v.tensor.detach() for v in self._variables if v.is_assigned or not v.trains
        }

    def _training_problems(self, model: Model, subject: Subject, weights: Results, wanted: Results) -> Iterator[str]:
        inputs = [port.example for port in subject.ports]
        self._reset(model)
        got = as_results(subject, model.functions["train"](*inputs, *weights.values()))
        names = [*(v.key for v in self._trained), *(f"the input {port.name}" for port in self._differentiated(subject))]
        sources = {f"the gradient of {name}": f"checked gradient {k}" for k, name in enumerate(names)}
        sources |= {f"{v.key} after the call": v.key for v in self._variables if v.is_assigned or not v.trains}
        got |= {name: torch.from_numpy(model.get(source)) for name, source in sources.items()}
        run = functools.partial(self._in_pytorch, functools.partial(self._trained_in_pytorch, subject), inputs)
        yield from (f"in training, {line}" for line in differences(got, wanted, run, self._nudges))

    def _forward_problems(
        self, model: Model, name: str, subject: Subject, sizes: Mapping[Extent, int]
    ) -> Iterator[str]:
        inputs, when = [port.at(sizes) for port in subject.ports], f"when {describe(sizes)}, " if sizes else ""

        def run(tensors: list[torch.Tensor]) -> Results:
            with torch.no_grad():
                return dict(zip(subject.outputs, subject.original(tensors), strict=True))

        try:
            wanted = self._in_pytorch(run, inputs, 0)
        except (RuntimeError, ValueError, IndexError, AssertionError):
            if not sizes:
                raise
            return  # PyTorch does not take these sizes either
        self._reset(model)
        try:
            got = as_results(subject, model.functions[name](*inputs))
        except (Error, ValueError):
            if not sizes:
                raise
            return  # a call with these sizes is refused, as when a tensor would be empty
        lines = differences(got, wanted, functools.partial(self._in_pytorch, run, inputs), self._nudges)
        yield from (when + line for line in lines)

    def _reset(self, model: Model) -> None:
        if values := self._variables.values():
            model.load_state_dict(values, strict=False)
        for name in model.variables:
            if name.startswith("nncc.dropout."):
                model.set(name, 0)

    def _trial(self, subject: Subject) -> tuple[Subject, Results]:
        """PyTorch's results in training. A module may refuse inputs that need gradients."""
        inputs = [port.example for port in subject.ports]
        try:
            return subject, self._in_pytorch(functools.partial(self._trained_in_pytorch, subject), inputs, 0)
        except RuntimeError:
            if not subject.differentiated:
                raise
            return self._trial(dataclasses.replace(subject, differentiated=()))

    def problems(self, source: str) -> list[str]:
        evaluation, training = self._evaluation, self._training
        forwards = {"evaluate": evaluation} | ({"rehearse": training} if training and training.other_sizes() else {})
        text = FIXED_DRAWS + source + "".join(subject.forward_text(name) for name, subject in forwards.items())
        weights: Results = {}
        if training:
            training, results = self._trial(training)
            floats = [name for name in training.outputs if results[name].is_floating_point()]
            weights = {name: weight_for(results[name]) for name in floats}
            text += self._training_text(training, weights)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "check.c").write_text(text)
            build(Path(folder, "check.c"), Path(folder, "check.so"))
            with load(Path(folder, "check.so")) as model:
                problems = [*self._forward_problems(model, "evaluate", evaluation, {})]
                problems += self._training_problems(model, training, weights, results) if training else ()
                for name, subject in forwards.items():
                    for sizes in () if problems else subject.other_sizes():
                        problems += self._forward_problems(model, name, subject, sizes)
                return problems


def zeros(like: torch.Tensor) -> str:
    return f"nn_zeros({', '.join(map(str, like.shape))})"


def weight_for(result: torch.Tensor) -> torch.Tensor:
    return (pattern(result.shape) - 0.4).to(result.device)


def as_results(subject: Subject, outputs: object) -> Results:
    arrays = outputs if isinstance(outputs, tuple) else (outputs,)
    return {name: torch.from_numpy(array) for name, array in zip(subject.outputs, arrays, strict=True)}


def check(name: str, source: str, variables: Variables, evaluation: Subject, training: Subject | None = None) -> None:
    try:
        problems = Check(variables, evaluation, training).problems(source)
    except Error as error:
        raise ConversionError(f"the conversion of {name} fails on the example", [str(error)]) from error
    if problems:
        more = [f"and {len(problems) - 10} more"] * (len(problems) > 10)
        raise ConversionError(f"the conversion of {name} differs from PyTorch", problems[:10] + more)
