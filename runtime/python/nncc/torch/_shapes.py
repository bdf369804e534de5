"""The shapes of results, for operators where PyTorch's own way to find them would fix a length."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch


def of_recurrence(x: torch.Tensor, state: Any, weights: Sequence[torch.Tensor], *settings: Any) -> tuple[Any, ...]:
    states, both_ways = [state] if isinstance(state, torch.Tensor) else state, settings[4]
    output = x.new_empty(*x.shape[:2], states[0].shape[-1] * (1 + both_ways))
    return output, *map(torch.empty_like, states)


def of_max_pool(
    x: torch.Tensor, kernel: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), ceil_mode: bool = False
) -> torch.Tensor:
    window = [1, *kernel], [1, *(stride or kernel)], [0, *padding], [1, *dilation]
    return torch.max_pool2d(x.unsqueeze(-2), *window, ceil_mode).squeeze(-2)


SHAPES: dict[Any, Callable[..., Any]] = {
    **{getattr(torch.ops.aten, name).input: of_recurrence for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")},
    torch.ops.aten.max_pool1d.default: of_max_pool,
}


@contextlib.contextmanager
def shapes_alone() -> Iterator[None]:
    keys = torch._C.DispatchKey.CompositeImplicitAutograd, torch._C.DispatchKey.Autograd
    with contextlib.ExitStack() as patches:
        for operator, shapes in SHAPES.items():
            patches.enter_context(mock.patch.dict(operator.py_kernels, dict.fromkeys(keys, shapes)))
            patches.enter_context(mock.patch.dict(operator._dispatch_cache, clear=True))
        yield
