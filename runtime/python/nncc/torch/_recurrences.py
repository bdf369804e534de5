"""PyTorch finds the shapes of a recurrent layer's results by unrolling it, which is slow and fixes the length."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import torch

RECURRENCES = [getattr(torch.ops.aten, name).input for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")]


def shapes_alone(x: torch.Tensor, state: Any, weights: Sequence[torch.Tensor], *settings: Any) -> tuple[Any, ...]:
    states, both_ways = [state] if isinstance(state, torch.Tensor) else state, settings[4]
    output = x.new_empty(*x.shape[:2], states[0].shape[-1] * (1 + both_ways))
    return output, *map(torch.empty_like, states)


@contextlib.contextmanager
def whole_recurrences() -> Iterator[None]:
    keys = torch._C.DispatchKey.CompositeImplicitAutograd, torch._C.DispatchKey.Autograd
    with contextlib.ExitStack() as patches:
        for operator in RECURRENCES:
            patches.enter_context(mock.patch.dict(operator.py_kernels, dict.fromkeys(keys, shapes_alone)))
            patches.enter_context(mock.patch.dict(operator._dispatch_cache, clear=True))
        yield
