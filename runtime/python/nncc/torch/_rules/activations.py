"""Activations and softmax."""

import math
from typing import Any

import torch
from torch import Tensor

from .rule import Answer, Call, Operation, Option, cast, rule


@rule("silu mish selu relu6 hardswish hardsigmoid log_sigmoid")
def activation(op: Operation, x: Tensor) -> Answer:
    return Call(f"nn_{op.name.replace('_', '')}", x).giving(torch.float32)


@rule("relu")
def relu(op: Operation, x: Tensor) -> Answer:
    return Call("nn_relu", x) if x.is_floating_point() else x.clamp(min=0)


@rule("leaky_relu")
def leaky_relu(op: Operation, x: Tensor, slope: float) -> Answer:
    return Call("nn_leaky_relu", x, slope)


@rule("hardtanh")
def hardtanh(op: Operation, x: Tensor, low: float, high: float) -> Answer:
    call = Call("nn_relu6", x) if (low, high) == (0, 6) else Call("nn_hardtanh", x, low, high)
    return call if x.is_floating_point() else x.clamp(int(low), int(high))


@rule("elu celu")
def elu(op: Operation, x: Tensor, alpha: float, scale: float = 1, input_scale: float = 1) -> Answer:
    return Call(f"nn_{op.name}", x, alpha=Option(alpha, 1)) if scale == input_scale == 1 else NotImplemented


@rule("gelu")
def gelu(op: Operation, x: Tensor, *, approximate: str) -> Answer:
    return Call("nn_gelu", x, approximate=Option(approximate, "none"))


@rule("softplus")
def softplus(op: Operation, x: Tensor, beta: float, threshold: float) -> Answer:
    return Call("nn_softplus", x, beta=Option(beta, 1), threshold=Option(threshold, 20))


@rule("glu")
def glu(op: Operation, x: Tensor, dim: int) -> Answer:
    return Call("nn_glu", x, dim=Option(dim, -1))


@rule("prelu")
def prelu(op: Operation, x: Tensor, weight: Tensor) -> Answer:
    count = Option(weight.numel(), 1)
    named = op.layer("nn_prelu", {"weight": weight}, x, num_parameters=count) if weight.dim() == 1 else None
    return named or Call("nn_functional_prelu", x, weight.reshape(-1))


@rule("rrelu")
def randomized_relu(op: Operation, x: Tensor, low: float, high: float, training: bool, generator: Any) -> Answer:
    if training:
        return torch.where(x > 0, x, x * torch.empty_like(x).uniform_(low, high))
    return Call("nn_leaky_relu", x, (low + high) / 2)


@rule("_safe_softmax")
def softmax_or_zeros(op: Operation, x: Tensor, dim: int, dtype: Any) -> Answer:
    is_hidden = (x == -math.inf).all(dim, keepdim=True)
    return x.masked_fill(is_hidden, 0).softmax(dim, dtype).masked_fill(is_hidden, 0)


@rule("softmax.int log_softmax.int _softmax _log_softmax")
def softmax(op: Operation, x: Tensor, dim: int, _: Any) -> Answer:
    x = cast(x, op.out.dtype)
    if not x.dim():
        return op.operator(x[None], 0, _)[0]
    return Call(f"nn_{op.name.lstrip('_')}", x, dim)
