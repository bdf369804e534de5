"""Runs the user's module, and leaves it as it was."""

import contextlib
import io
import logging
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._aliasing import shares_memory
from ._comparison import TOLERANCE, distance, magnitude
from ._errors import ConversionError
from ._flat import Flat, attributes_of
from ._variables import replaced_data

CHANGES_WITH_MODE = "the module's train() or eval() changes {}, which cannot be converted"


class ReadOnly(TorchDispatchMode):
    def __init__(self, state: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self._state = state

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for key, tensor in self._state.items() if operator._schema.is_mutable else ():
            if shares_memory(args[0], tensor):
                raise ConversionError(CHANGES_WITH_MODE.format(key))
        return operator(*args, **(kwargs or {}))


@contextlib.contextmanager
def borrowed(flat: Flat, training: bool) -> Iterator[None]:
    """Puts the module in a mode; a loss keeps its own. Afterwards attributes, hooks and the generator are restored."""
    tables = [vars(part) for part in flat.modules()]
    members = [value for table in tables for value in table.values()]
    saved = [(table, dict(table)) for table in [*tables, *members] if type(table) in (dict, OrderedDict)]
    lists = [(member, [*member]) for member in members if type(member) is list]
    state = flat.state()
    before = {key: (tensor.data, tensor.requires_grad) for key, tensor in state.items()}
    try:
        with torch.random.fork_rng(devices=[]):
            with ReadOnly(state):
                flat.module.train(training)
            for key, (data, requires_grad) in before.items():
                if not shares_memory(state[key], data):
                    state[key].data = data
                    raise ConversionError(CHANGES_WITH_MODE.format(key))
                if training and state[key].requires_grad != requires_grad:
                    raise ConversionError(f"the module's train() changes whether {key} is frozen; call it first")
            yield
    finally:
        for table, entries in saved:
            table.clear()
            table.update(entries)
        for member, items in lists:
            member[:] = items
        for key, (_, requires_grad) in before.items():
            if state[key].requires_grad != requires_grad:
                state[key].requires_grad = requires_grad


@contextlib.contextmanager
def traceable(on_custom_gradient: Callable[[str], None]) -> Iterator[None]:
    """Turns off PyTorch's own shortcuts and checks that look at values, and its remarks on the export."""
    apply, gaussian_loss = vars(torch.autograd.Function)["apply"], torch.nn.functional.gaussian_nll_loss

    def noting_apply(function: type, *args: Any, **kwargs: Any) -> Any:
        if torch.is_grad_enabled() and function.__name__ != "CheckpointFunction":
            on_custom_gradient(f"{function.__name__} is a torch.autograd.Function, whose backward cannot be exported")
        return apply.__get__(None, function)(*args, **kwargs)

    def noting_hook(tensor: torch.Tensor, hook: Any, register: Any = torch.Tensor.register_hook) -> Any:
        on_custom_gradient("a tensor gets a backward hook, which cannot be exported")
        return register(tensor, hook)

    def unchecked_gaussian_loss(*args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(torch, "any", lambda _: False):  # whether a variance is negative
            return gaussian_loss(*args, **kwargs)

    with (
        mock.patch.object(torch.nn.functional, "gaussian_nll_loss", unchecked_gaussian_loss),
        mock.patch.object(torch.autograd.Function, "apply", classmethod(noting_apply)),
        mock.patch.object(torch.Tensor, "register_hook", noting_hook),
        mock.patch.object(torch.distributions.Distribution, "_validate_args", False),
        mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
        mock.patch("torch.nn.modules.transformer._detect_is_causal_mask", lambda _, causal=None, size=0: bool(causal)),
        mock.patch.object(logging.Logger, "isEnabledFor", lambda *_: False),
        contextlib.redirect_stderr(io.StringIO()),  # a failed export prints its graph
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def run_eagerly(flat: Flat, training: bool, tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    with borrowed(flat, training), traceable(lambda _: None):
        results: Sequence[torch.Tensor] = flat(*tensors)
    return results


def hidden_state(flat: Flat, training: bool, examples: Sequence[torch.Tensor]) -> str:
    """Attributes that a call sets may be mere caches, or state that the export does not see. Two calls tell which."""
    others = [value for value in attributes_of(flat).values() if isinstance(value, torch.Tensor)]
    tensors, results, numbers = [*flat.state().values(), *others], [], []
    try:
        with borrowed(flat, training), traceable(lambda _: None), torch.no_grad():
            for _ in range(2):
                torch.default_generator.manual_seed(0)
                with replaced_data(tensors, torch.clone):
                    results.append([result.clone() for result in flat(*(example.clone() for example in examples))])
                numbers.append({item for item in attributes_of(flat.module).items() if type(item[1]) is int})
    except (RuntimeError, IndexError) as error:
        raise ConversionError(f"{type(flat.module).__name__} fails on the example in PyTorch: {error}") from error
    if counters := numbers[1] - numbers[0]:
        return f"each call changes {min(counters)[0]}; make such state a persistent buffer"
    if all(distance(a, b) <= TOLERANCE * magnitude(a) for a, b in zip(*results, strict=True)):
        return ""
    through = f", perhaps through {', '.join(sorted(flat.call.replaced)[:5])}" if flat.call.replaced else ""
    return f"a second call gives other results{through}; make any state a persistent buffer"
