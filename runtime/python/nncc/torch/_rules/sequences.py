"""Attention and recurrent layers."""

from typing import Any

import torch
from torch import Tensor

from .._errors import Unsupported
from .._tensors import shape_of
from .rule import Answer, Call, Operation, Option, rule

HIDDEN = -1e9  # added to a score, this leaves its key no weight at all


def is_open(mask: Tensor) -> Tensor:
    return mask.all() if mask.dtype == torch.bool else (mask == 0).all()


def is_triangle(mask: Tensor) -> Tensor:
    lower = torch.ones(mask.shape[-2:], dtype=torch.bool).tril()
    return (mask == lower).all() if mask.dtype == torch.bool else torch.where(lower, mask == 0, mask <= HIDDEN).all()


@rule("scaled_dot_product_attention")
def attention(
    op: Operation, q: Tensor, k: Tensor, v: Tensor, mask: Any, p: float, causal: bool, *, scale: Any, enable_gqa: bool
) -> Answer:
    if mask is not None and op.always(mask, is_open):
        mask = None
    covers = mask is not None and shape_of(mask)[-2:] == (shape_of(q)[-2], shape_of(k)[-2])
    if covers and op.always(mask, is_triangle):
        mask, causal = None, True
    if isinstance(scale, torch.SymFloat):
        q, scale = q * scale, 1
    is_usual = scale is None or (isinstance(q.shape[-1], int) and abs(scale * q.shape[-1] ** 0.5 - 1) < 1e-12)
    options = {
        "attn_mask": mask,
        "is_causal": Option(causal, False),
        "scale": None if is_usual else scale,
        "enable_gqa": Option(enable_gqa, False),
        "dropout_p": Option(p, 0),
        "stream": op.stream,
    }
    return Call("nn_scaled_dot_product_attention", q, k, v, **options)


@rule("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(op: Operation, q: Tensor, k: Tensor, v: Tensor, p: float, causal: bool, **options: Any) -> Answer:
    attend, is_grouped = torch.ops.aten.scaled_dot_product_attention, q.shape[1] != k.shape[1]
    return attend(q, k, v, options["attn_mask"], p, causal, scale=options["scale"], enable_gqa=is_grouped), None


def member_names(has_bias: bool) -> list[str]:
    return ["weight_ih", "weight_hh", *["bias_ih", "bias_hh"] * has_bias]


def kind_of(op: Operation) -> tuple[str, dict[str, Any]]:
    kind, *rest = op.name.removesuffix("_cell").split("_")
    return kind, {"nonlinearity": Option(rest[0], "tanh")} if rest else {}


@rule("lstm.input gru.input rnn_tanh.input rnn_relu.input")
def recurrent(op: Operation, x: Tensor, state: Any, weights: list[Tensor], *settings: Any) -> Answer:
    has_bias, layers, p, training, both_ways, batch_first = settings
    (kind, options), states = kind_of(op), state if op.name == "lstm" else [state]
    ends = [f"_l{layer}{way}" for layer in range(layers) for way in ("", "_reverse")[: 1 + both_ways]]
    names = [name + end for end in ends for name in member_names(has_bias)]
    options |= {
        "num_layers": Option(layers, 1),
        "bias": Option(has_bias, True),
        "batch_first": Option(batch_first, False),
        "bidirectional": Option(both_ways, False),
    }
    options |= {"dropout": p, "training": Option(training, True)} if p and layers > 1 else {}
    options |= {name: t for name, t in zip("hc", states, strict=False) if op.producer(t).function != "nn_zeros"}
    members: dict[str, Tensor | None] = dict(zip(names, weights, strict=False))
    call = op.layer(f"nn_{kind}", members, x, states[0].shape[-1], **options) if len(names) == len(weights) else None
    if call:
        return call.members("nn_recurrence", "output", *"hc"[: len(states)])
    if p and layers > 1 and training:  # PyTorch's decomposition would unroll the steps, and leave out the dropout
        raise Unsupported("it has dropout, and either projections or weights that are not a module's own")
    return NotImplemented


@rule("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")
def cell(op: Operation, x: Tensor, state: Any, *weights: Tensor | None) -> Answer:
    (kind, options), states = kind_of(op), state if op.name == "lstm_cell" else [state]
    members, has_bias = dict(zip(member_names(True), weights, strict=True)), weights[2] is not None
    call = op.layer(f"nn_{kind}_cell", members, x, *states, **options, bias=Option(has_bias, True))
    if not call or has_bias != (weights[3] is not None):
        return NotImplemented
    return call.members("nn_lstm_state", "h", "c") if kind == "lstm" else call
