"""A module as a plain function of tensors, which is the form that is exported and checked."""

import pickle
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ._errors import ConversionError
from ._ports import argument_names, distinct_names, tensors_by_name

OF_LOSS = "nncc_loss."  # before the keys of a loss that is a module


class Flat(torch.nn.Module):
    """A module, and perhaps its loss, as a function from tensors to a tuple of tensors."""

    def __init__(self, module: torch.nn.Module, inputs: Any, targets: Any = (), loss: Any = None) -> None:
        super().__init__()
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"the module is {module!r}, and must be a torch.nn.Module")
        if isinstance(loss, type):
            raise TypeError(f"the loss is the class {loss.__name__}; give {loss.__name__}()")
        self.module, self.loss = module, loss
        inputs, targets = as_arguments(inputs), as_arguments(targets)
        positional, named = ((), dict(inputs)) if isinstance(inputs, Mapping) else (tuple(inputs), {})
        names = [*argument_names(module, len(positional)), *named, *["target"] * len(targets)]
        values = [*positional, *named.values(), *targets]
        examples = [pair for name, value in zip(names, values, strict=True) for pair in tensors_by_name(value, name)]
        leaves, layout = pytree.tree_flatten((positional, named, tuple(targets)))
        self.call = Arguments(examples, leaves, layout)

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        positional, named, targets = self.call.filled(tensors)
        before = [(part._buffers, kept_buffers(part)) for part in self.modules()]
        attributes, generators = attributes_of(self.module), other_generators()
        result = self.module(*positional, **named)
        self.call.replaced.update(k for k, now in attributes_of(self.module).items() if now is not attributes.get(k))
        if self.loss is not None:
            result = {"loss": as_loss(self.loss(result, *targets))}
        self.call.draws_elsewhere |= other_generators() != generators
        is_record = is_dataclass(result) and not isinstance(result, Mapping)
        outputs = tensors_by_name(vars(result) if is_record else result, "output")
        if not outputs:
            raise ConversionError(f"the module gives {type(result).__name__}, not tensors or a tuple or dict of them")
        self.call.name_outputs([name for name, _ in outputs])
        replaced = [(now, key, old) for now, was in before for key, old in was.items() if now[key] is not old]
        results = tuple(tensor.clone() if replaced else tensor for _, tensor in outputs)
        write_back(replaced)
        return results

    def state(self) -> dict[str, torch.Tensor]:
        state: dict[str, torch.Tensor] = self.module.state_dict(keep_vars=True)
        if isinstance(self.loss, torch.nn.Module):
            of_loss = self.loss.state_dict(prefix=OF_LOSS, keep_vars=True)
            known = set(map(id, state.values()))
            state |= {key: value for key, value in of_loss.items() if id(value) not in known}
        return state


@dataclass
class Arguments:
    """How the tensors go into the call. What is no tensor stays as it is in the example."""

    examples: list[tuple[str, torch.Tensor]]
    leaves: list[Any]
    layout: Any
    output_names: list[str] = field(default_factory=list)
    replaced: set[str] = field(default_factory=set)  # attributes, other than buffers of the state_dict
    draws_elsewhere: bool = False  # than from PyTorch's generator

    def filled(self, tensors: Sequence[torch.Tensor]) -> Any:
        given = iter(tensors)
        leaves = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        return pytree.tree_unflatten(leaves, self.layout)

    def name_outputs(self, names: Sequence[str]) -> None:
        self.output_names[:] = distinct_names(names, "output")


def as_arguments(given: Any) -> Any:
    if isinstance(given, np.ndarray | torch.Tensor):
        return (torch.as_tensor(given),)
    return pytree.tree_map_only(np.ndarray, torch.as_tensor, given or ())


def other_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def kept_buffers(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    buffers = module._buffers.items()
    return {key: value for key, value in buffers if value is not None and key not in module._non_persistent_buffers_set}


def write_back(replaced: Sequence[tuple[Any, str, torch.Tensor]]) -> None:
    """torch.export does not see `self.buffer = value` in an inner module, so that becomes a write in place."""
    for buffers, key, old in replaced:
        if buffers[key] is None or (buffers[key].shape, buffers[key].dtype) != (old.shape, old.dtype):
            raise ConversionError(f"the module replaces its buffer {key} by one of another shape or type")
    values = [buffers[key].detach().clone() for buffers, key, _ in replaced]
    for (buffers, key, old), value in zip(replaced, values, strict=True):
        buffers[key] = old
        if torch.compiler.is_exporting():
            old.copy_(value)
        else:  # the backward pass may need the old values
            old.data = value


def as_loss(value: object) -> torch.Tensor:
    if not isinstance(value, torch.Tensor) or value.numel() != 1 or not value.is_floating_point():
        found = f"{value.dtype}{list(value.shape)}" if isinstance(value, torch.Tensor) else type(value).__name__
        raise ConversionError(f"the loss must be one float, but is {found}")
    return value.reshape(())


def attributes_of(module: torch.nn.Module) -> dict[str, Any]:
    """Those that are not in the state_dict."""
    parts = module.named_modules()
    found = [
        (path, vars(part) | {k: part._buffers[k] for k in part._non_persistent_buffers_set}) for path, part in parts
    ]
    return {f"{path}.{name}".lstrip("."): value for path, own in found for name, value in own.items()}
