"""Runs a module through torch.export, or eagerly, and leaves it as it was."""

import contextlib
import io
import itertools
import logging
import traceback
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensor
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from ._check import TOLERANCE, distance, magnitude
from ._errors import ConversionError
from ._flat import Flat, attributes_of
from ._ports import Extent, Port
from ._program import Program, check_size_conditions
from ._recurrences import whole_recurrences

BY_VALUE = "control flow or a size that depends on a tensor's values cannot be converted; torch.where may do instead"


@contextlib.contextmanager
def borrowed(module: torch.nn.Module, training: bool) -> Iterator[None]:
    """Puts a module in a mode. Afterwards its attributes, its hooks and PyTorch's generator are as they were."""
    tables = [vars(part) for part in module.modules()]
    tables += [value for table in tables for value in table.values() if type(value) in (dict, OrderedDict)]
    saved = [(table, dict(table)) for table in tables]
    try:
        with torch.random.fork_rng(devices=[]):
            module.train(training)
            yield
    finally:
        for table, entries in saved:
            table.clear()
            table.update(entries)


@contextlib.contextmanager
def traceable(on_custom_gradient: Callable[[str], None]) -> Iterator[None]:
    """Turns off PyTorch's own shortcuts and checks that look at values, and its remarks on the export."""
    apply, gaussian_loss = vars(torch.autograd.Function)["apply"], torch.nn.functional.gaussian_nll_loss

    def noting_apply(function: type, *args: Any, **kwargs: Any) -> Any:
        if torch.is_grad_enabled() and function.__name__ != "CheckpointFunction":
            on_custom_gradient(f"{function.__name__} is a torch.autograd.Function, whose backward cannot be exported")
        return apply.__get__(None, function)(*args, **kwargs)

    def unchecked_gaussian_loss(*args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(torch, "any", lambda _: False):  # whether a variance is negative
            return gaussian_loss(*args, **kwargs)

    with (
        mock.patch.object(torch.nn.functional, "gaussian_nll_loss", unchecked_gaussian_loss),
        mock.patch.object(torch.autograd.Function, "apply", classmethod(noting_apply)),
        mock.patch.object(torch.distributions.Distribution, "_validate_args", False),
        mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
        mock.patch("torch.nn.modules.transformer._detect_is_causal_mask", lambda _, causal=None, size=0: bool(causal)),
        mock.patch.object(logging.Logger, "isEnabledFor", lambda *_: False),
        contextlib.redirect_stderr(io.StringIO()),  # a failed export prints its graph
        warnings.catch_warnings(action="ignore"),
    ):
        yield


@contextlib.contextmanager
def exportable() -> Iterator[None]:
    """Keeps the export from fixing sizes that may vary."""

    def length(x: Any, builtin: Any = len) -> Any:
        return x.shape[0] if type(x) is FakeTensor and x.dim() else builtin(x)

    def refuse_gradient(*_: Any, **__: Any) -> None:
        raise NotImplementedError(
            "a gradient inside the module cannot be exported; take it with nn_grad in a model file"
        )

    with whole_recurrences(), mock.patch("builtins.len", length), mock.patch("torch.autograd.grad", refuse_gradient):
        yield


def gradient_hooks(module: torch.nn.Module) -> Iterator[str]:
    for name, part in itertools.chain(module.named_modules(), module.named_parameters()):
        if part._backward_hooks or getattr(part, "_backward_pre_hooks", None):
            yield f"{name or 'the module'} has a backward hook, which cannot be exported"


def place_of(error: BaseException, root: torch.nn.Module) -> str:
    """The innermost module and the last line outside PyTorch that the exception passed."""
    paths, module, line = {id(part): path for path, part in root.named_modules()}, "", ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        part, file = frame.f_locals.get("self"), Path(frame.f_code.co_filename)
        if paths.get(id(part)):
            module = f"in {paths[id(part)]} ({type(part).__name__}), "
        if file.name != "<string>" and not any(
            file.is_relative_to(Path(own).parent) for own in (torch.__file__, __file__)
        ):
            line = f"at {file}:{number}"
    return (module + line).rstrip(", ") or "in the module"


def export(flat: Flat, ports: Sequence[Port], training: bool) -> Program:
    auto = torch.export.Dim.AUTO
    shapes = tuple({dim: auto for dim, size in enumerate(port.shape) if isinstance(size, Extent)} for port in ports)
    examples, problems = tuple(port.at({}) for port in ports), list(gradient_hooks(flat.module))
    name = type(flat.module).__name__
    with borrowed(flat, training), traceable(problems.append), exportable(), torch.enable_grad():
        try:
            exported = torch.export.export(flat, examples, dynamic_shapes=(shapes,) if ports else None, strict=False)
        except ConversionError:
            raise
        except Exception as error:
            by_value = isinstance(error, GuardOnDataDependentSymNode | DataDependentOutputException)
            cause = BY_VALUE if by_value else f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
            problems.append(f"{place_of(error, flat.module)}: {cause}")
            raise ConversionError(f"{name} cannot be exported", problems) from error
    check_size_conditions(exported, ports, name)
    if flat.call.draws_elsewhere:
        problems.append("it draws from Python's or NumPy's generator, which cannot be exported; use torch.rand")
    elif not is_repeatable(flat, training, examples):
        through = f", perhaps through {', '.join(sorted(flat.call.replaced)[:5])}" if flat.call.replaced else ""
        problems.append(f"a second call gives other results{through}; register any state as a buffer")
    return Program.of(exported, name, ports, flat.call.output_names, "module", problems)


def is_repeatable(flat: Flat, training: bool, examples: Sequence[torch.Tensor]) -> bool:
    """Attributes that a call sets may be mere caches, or state that the export does not see."""
    others = [value for value in attributes_of(flat).values() if isinstance(value, torch.Tensor)]
    originals, results = [(tensor, tensor.data) for tensor in (*flat.state().values(), *others)], []
    try:
        with borrowed(flat, training), traceable(lambda _: None), torch.no_grad():
            for _ in range(2):
                torch.default_generator.manual_seed(0)
                for tensor, data in originals:
                    tensor.data = data.clone()
                results.append([result.clone() for result in flat(*(example.clone() for example in examples))])
    finally:
        for tensor, data in originals:
            tensor.data = data
    return all(distance(a, b) <= TOLERANCE * magnitude(a) for a, b in zip(*results, strict=True))


def run_eagerly(flat: Flat, training: bool, tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    with borrowed(flat, training), traceable(lambda _: None):
        results: Sequence[torch.Tensor] = flat(*tensors)
    return results
