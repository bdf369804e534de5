"""Runs a module through torch.export, and finds what that would lose."""

import contextlib
import itertools
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensor
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from ._eager import borrowed, hidden_state, traceable
from ._errors import ConversionError
from ._flat import Flat
from ._ports import Extent, Port
from ._program import Program, is_users
from ._shapes import shapes_alone

BY_VALUE = "control flow or a size that depends on a tensor's values cannot be converted; torch.where may do instead"


@contextlib.contextmanager
def exportable() -> Iterator[None]:
    """Keeps the export from fixing sizes that may vary."""

    def length(x: Any, builtin: Any = len) -> Any:
        return x.shape[0] if type(x) is FakeTensor and x.dim() else builtin(x)

    def refuse_gradient(*_: Any, **__: Any) -> None:
        raise NotImplementedError(
            "a gradient inside the module cannot be exported; take it with nn_grad in a model file"
        )

    with shapes_alone(), mock.patch("builtins.len", length), mock.patch("torch.autograd.grad", refuse_gradient):
        yield


def gradient_hooks(module: torch.nn.Module) -> Iterator[str]:
    for name, part in itertools.chain(module.named_modules(), module.named_parameters()):
        if any(getattr(part, f"_{kind}_hooks", None) for kind in ("backward", "backward_pre", "post_accumulate_grad")):
            yield f"{name or 'the module'} has a backward hook, which cannot be exported"


def place_of(error: BaseException, root: torch.nn.Module) -> str:
    """The innermost module and the last line outside PyTorch that the exception passed."""
    paths, module, line = {id(part): path for path, part in root.named_modules()}, "", ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        part, file = frame.f_locals.get("self"), Path(frame.f_code.co_filename)
        if paths.get(id(part)):
            module = f"in {paths[id(part)]} ({type(part).__name__}), "
        if file.name != "<string>" and is_users(str(file)):
            line = f"at {file}:{number}"
    return (module + line).rstrip(", ") or "in the module"


def cause_of(error: Exception) -> str:
    if isinstance(error, GuardOnDataDependentSymNode | DataDependentOutputException):
        return BY_VALUE
    if "fake tensor in the exported program constant" in str(error):
        return "the export lost track of a tensor; in place of a write to .data, write under torch.no_grad()"
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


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
            problems.append(f"{place_of(error, flat.module)}: {cause_of(error)}")
            raise ConversionError(f"{name} cannot be exported", problems) from error
    if flat.call.draws_elsewhere:
        problems.append("it draws from Python's or NumPy's generator, which cannot be exported; use torch.rand")
    elif not problems and (problem := hidden_state(flat, training, examples)):
        problems.append(problem)
    return Program.of(exported, name, ports, flat.call.output_names, "module", problems)
