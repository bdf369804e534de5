"""A module, its loss and its optimizer as an artifact."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from .._library import Error, FilePath
from .._model import Model, load
from . import _check
from ._build import build, function_text
from ._capture import export
from ._convert import subject_of
from ._eager import run_eagerly
from ._errors import ConversionError
from ._files import check_folders, weights_beside, write_weights
from ._flat import OF_LOSS, Flat
from ._interpreter import lower
from ._optimizer import NAME, Optimizer
from ._ports import make_ports
from ._source import write_source
from ._spelling import string
from ._variables import Variables

PREFIX = "converted"


@torch.inference_mode(False)
@torch.enable_grad()
def compile(
    module: torch.nn.Module,
    inputs: Any,
    targets: Any = (),
    loss: Callable[..., torch.Tensor] | None = None,
    optimizer: torch.optim.Optimizer | None = None,
    max_rows: int | None = None,
    dynamic: bool = True,
    flags: Sequence[str] = (),
    *,
    dynamic_shapes: Any = None,
    output: FilePath | None = None,
    check: bool = True,
) -> Model | None:
    """A model with `predict`; also `train_step` if there is an optimizer, or else `eval_step` if there is a loss.

    It is None only if `output` is for a target that this machine cannot run."""
    flags, artifact = take_output(flags, output)
    if optimizer is not None and loss is None:
        raise ConversionError("an optimizer needs a loss")
    network, scored = Flat(module, inputs), Flat(module, inputs, targets, loss)
    if loss is None and len(scored.call.examples) > len(network.call.examples):
        raise ConversionError("targets need a loss")
    ports = make_ports(scored.call.examples, dynamic, max_rows, dynamic_shapes)
    variables = Variables(scored.state())
    update = Optimizer(optimizer, variables) if optimizer is not None else None
    parts = {"predict": (network, ports[: len(network.call.examples)], False)}
    parts |= {"train_step": (scored, ports, True)} if update else {"eval_step": (scored, ports, False)} if loss else {}

    programs = [export(*part) for part in parts.values()]
    functions, subjects = lower(programs, variables), {}
    for function, program, (name, (flat, _, training)) in zip(functions, programs, parts.items(), strict=True):
        function.name = f"{PREFIX}_{name}"
        subjects[name] = subject_of(function, program, functools.partial(run_eagerly, flat, training))
    source = write_source(functions, variables, PREFIX, ports)
    if check:
        _check.check(type(module).__name__, source, variables, *subjects.values())

    of_loss = [key for key in variables.values() if key.startswith(OF_LOSS)]
    for name, subject in subjects.items():
        steps = [*update.statements("result_")] if update and name == "train_step" else []
        optional = [f"nn_optional({string(key)});" for key in of_loss if name != "predict"]
        source += function_text(
            name, [*subject.statements(lambda extent: extent.most), *steps, *optional, *subject.output_statements()]
        )
    return built(source, flags, artifact, variables.values(), update.state() if update else {})


def take_output(flags: Sequence[str], output: FilePath | None) -> tuple[list[str], Path | None]:
    """nncc's own -o means the same as `output`."""
    if isinstance(flags, str):
        raise TypeError(f"flags is a sequence of words, such as {flags.split()}")
    words, rest = iter(map(str, flags)), []
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in ("-o", "--o"):
            output = value if equals else next(words, "")
        else:
            rest.append(word)
    if output is not None:
        if Path(output).suffix not in (".so", ".a", ".o"):
            raise ValueError(f"the output is {output}, and must end in .so, .a or .o")
        check_folders(Path(output), weights_beside(Path(output)))
    return rest, None if output is None else Path(output).absolute()


def own_moments(model: Model, weights: dict[str, Any], moments: dict[str, Any]) -> dict[str, Any]:
    """PyTorch has no moments for a parameter that it has not updated yet."""
    for name in model.variables if moments else ():
        key, _, kind = name.removeprefix(f"{NAME}.").rpartition(".")
        if name.startswith(f"{NAME}.") and key in weights and name not in moments and name not in weights:
            raise ConversionError(f"the optimizer has taken steps, but has no {kind} for {key}")
    return {name: value for name, value in moments.items() if name in model.variables}


def built(source: str, flags: list[str], output: Path | None, weights: dict[str, Any], moments: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"{output.stem if output else 'model'}.c")
        file.write_text(source)
        # The moments may yet be refused, and earlier files must then stay as they are.
        library = output if output and output.suffix == ".so" and not moments else file.with_suffix(".so")
        build(file, library, flags)
        try:
            model = load(library)
        except Error:
            if output is None:
                raise
            model = None
        if model:
            moments = own_moments(model, weights, moments)
            model.load_state_dict(weights | moments)
        if output and output != library:
            build(file, output, flags)
    if output:
        write_weights(weights_beside(output), weights | moments)
    return model


def state_dict(model: Model) -> dict[str, torch.Tensor]:
    """The module's keys, for its `load_state_dict`. Those of a loss module are left out."""
    return {key: torch.from_numpy(array) for key, array in model.state_dict().items() if not key.startswith(OF_LOSS)}
