"""For the check, PyTorch and nncc get the same values in place of random ones.

A Bernoulli draw gives its probability, so dropout changes nothing. Other draws come from one fixed pattern."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._lowering import with_defaults

PERIOD, STRIDE = 1009, 389

FIXED_DRAWS = f"""#include <nncc/model.h>

static inline nn_tensor pattern_(nn_tensor like) {{
  nn_tensor places = nn_remainder(nn_arange(nn_dim_of(nn_reshape(like, -1), 0)), {PERIOD});
  return nn_div(nn_add(nn_remainder(nn_mul(places, {STRIDE}), {PERIOD}), 300.5), {PERIOD + 301});
}}

#undef nn_bernoulli
#undef nn_rand
#undef nn_randn
#define nn_bernoulli(stream, p) ((void)(stream), nn_detach(p))
#define nn_rand(stream, ...) ((void)(stream), nn_reshape(pattern_(nn_zeros(__VA_ARGS__)), __VA_ARGS__))
#define nn_randn(stream, ...) nn_sub(nn_rand(stream, __VA_ARGS__), 0.5)

"""


def pattern(shape: Sequence[int]) -> torch.Tensor:
    places = torch.arange(math.prod(shape)) % PERIOD
    return ((places * STRIDE % PERIOD + 300.5) / (PERIOD + 301)).reshape(shape)


class FixedDraws(TorchDispatchMode):
    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = operator(*args, **(kwargs or {})), operator.overloadpacket.__name__.rstrip("_")
        if torch.Tag.nondeterministic_seeded not in operator.tags:
            return result
        args, _ = with_defaults(operator, args, kwargs or {})
        if name == "native_dropout":
            return args[0].clone(), torch.ones_like(result[1])
        values = fixed(name.removesuffix("_like"), operator, args, result)
        return result if values is None else result.copy_(values)


def fixed(name: str, operator: Any, args: Sequence[Any], result: Any) -> Any:
    """Each case follows the operator's rule."""
    uniform = pattern(result.shape).to(result.device) if isinstance(result, torch.Tensor) else None
    if uniform is None:
        return None
    match name:
        case "bernoulli":
            return torch.as_tensor(args[-1])
        case "rand":
            return uniform
        case "randn":
            return uniform - 0.5
        case "uniform":
            return uniform * (args[2] - args[1]) + args[1]
        case "normal":
            mean, deviation = args[1:3] if operator._schema.is_mutable else args[:2]
            return (uniform - 0.5) * deviation + mean
        case "exponential":
            return -(-uniform).log1p() / args[1]
        case "randint":
            *low, high = args[1:] if isinstance(args[0], torch.Tensor) else args[:-1]
            return (uniform * (high - sum(low))).floor() + sum(low)
        case "randperm":
            return uniform.argsort(stable=True)
        case "multinomial":
            weights = args[0].unsqueeze(-2).expand(*result.shape, -1) if args[2] else args[0]
            speeds = weights / -(-pattern(weights.shape).to(result.device)).log1p()
            return speeds.argmax(-1) if args[2] else speeds.topk(args[1]).indices
        case "rrelu_with_noise" if args[4]:
            return args[0] * args[1].copy_(torch.where(args[0] > 0, 1, uniform * (args[3] - args[2]) + args[2]))
    return None
