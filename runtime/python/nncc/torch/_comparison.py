"""How near two results must be to count as the same."""

import math
from collections.abc import Callable, Iterator

import torch

TOLERANCE = 1e-4  # of a tensor's norm
NUDGE = 1e-6  # a relative change of the inputs and the weights that is as large as some roundings
NUDGES, MARGIN = 4, 8  # a difference may also be so many times the most that so many nudges cause
NO_GRADIENT = 1e-7  # the backward pass starts from numbers near 1, so this much remains where they cancel
Results = dict[str, torch.Tensor]


def distance(a: torch.Tensor, b: torch.Tensor) -> float:
    a, b = a.detach().cpu().double().flatten(), b.detach().cpu().double().flatten()
    if a.shape != b.shape:
        return math.inf
    return float(torch.where((a == b) | (a.isnan() & b.isnan()), 0, a - b).norm().nan_to_num(math.inf, math.inf))


def magnitude(x: torch.Tensor) -> float:
    """Masks' huge values would hide any difference in the others."""
    x = x.detach().double()
    return float(torch.where(x.abs() < 1e30, x, 0).norm())


def differences(got: Results, wanted: Results, run: Callable[[float], Results], nudges: int) -> Iterator[str]:
    """Where a network magnifies roundings, PyTorch's own response to a nudge says how much is to be expected."""
    errors = {name: distance(got[name], value) for name, value in wanted.items()}
    allowed = {name: TOLERANCE * magnitude(value) * value.is_floating_point() for name, value in wanted.items()}
    if nudges:
        allowed |= {name: max(limit, NO_GRADIENT) for name, limit in allowed.items() if name.startswith("the gradient")}
    for _ in range(nudges):
        if all(errors[name] <= allowed[name] for name in wanted):
            return
        for name, value in run(NUDGE).items():
            if value.is_floating_point() and math.isfinite(moved := distance(value, wanted[name])):
                allowed[name] = max(allowed[name], MARGIN * moved)
    for name, value in wanted.items():
        if got[name].numel() != value.numel():
            yield f"{name} has the shape {list(got[name].shape)}, and in PyTorch {list(value.shape)}"
        elif errors[name] > allowed[name]:
            yield f"{name} is off by {errors[name]:.3g}, where its norm is {magnitude(value):.3g}"
