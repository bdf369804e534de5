"""Losses."""

from typing import Any

from torch import Tensor

from .._graph import Word
from .._tensors import shape_of
from .rule import Answer, Call, Index, Operation, Option, rule

REDUCTIONS = (Word("NN_NONE"), Word("NN_MEAN"), Word("NN_SUM"))  # in the order of PyTorch's numbers


def reduction_option(reduction: int) -> Option:
    return Option(REDUCTIONS[reduction], REDUCTIONS[1])


@rule("mse_loss l1_loss huber_loss smooth_l1_loss")
def distance(op: Operation, x: Tensor, target: Tensor, reduction: int, width: float = 1) -> Answer:
    if shape_of(x) != shape_of(target):
        return NotImplemented
    widths = {"huber_loss": {"delta": Option(width, 1)}, "smooth_l1_loss": {"beta": Option(width, 1)}}
    return Call(f"nn_{op.name}", x, target, reduction=reduction_option(reduction), **widths.get(op.name, {}))


@rule("binary_cross_entropy")
def binary_cross_entropy(op: Operation, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int) -> Answer:
    return Call("nn_binary_cross_entropy", x, target, weight=weight, reduction=reduction_option(reduction))


@rule("binary_cross_entropy_with_logits")
def with_logits(op: Operation, x: Tensor, target: Tensor, weight: Any, positive: Any, reduction: int) -> Answer:
    options = {"weight": weight, "pos_weight": positive, "reduction": reduction_option(reduction)}
    return Call("nn_bce_with_logits", x, target, **options)


@rule("cross_entropy_loss nll_loss_nd nll_loss")
def classification(
    op: Operation, x: Tensor, target: Tensor, weight: Any, reduction: int, ignored: int, smoothing: float = 0
) -> Answer:
    options = {"weight": weight, "ignore_index": Option(ignored, -100), "reduction": reduction_option(reduction)}
    target = target if target.dim() < x.dim() or target.is_floating_point() else target.reshape(())
    if op.name == "cross_entropy_loss":
        return Call("nn_cross_entropy", x, Index(target), **options, label_smoothing=Option(smoothing, 0))
    return Call("nn_nll_loss", x, Index(target), **options)


@rule("kl_div")
def kl_divergence(op: Operation, x: Tensor, target: Tensor, reduction: int, *, log_target: bool) -> Answer:
    if shape_of(x) != shape_of(target):
        return NotImplemented
    return Call("nn_kl_div", x, target, reduction=reduction_option(reduction), log_target=Option(log_target, False))
