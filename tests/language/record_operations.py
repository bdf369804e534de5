#!/usr/bin/env python3
"""Rewrites operations.def with what PyTorch makes of each operation below. It needs a Python that has torch.

A fixture holds only weighted sums of the results.
"""

import math

import torch
import torch.nn.functional as F
from recorded import fill, sample, write
from torch import nn

ROWS = 5  # of a call to an operation
R = "rows"
TYPES = {torch.float64: "f32", torch.int64: "i32", torch.uint8: "u8", torch.bool: "bool"}


def f32(*shape):
    return torch.float64, shape


def i32(*shape):
    return torch.int64, shape


def u8(*shape):
    return torch.uint8, shape


def weigh(name, x):
    return (x * sample(name, x.shape)).sum()


def slope(scalar, variables):
    """The derivative along a fixed direction."""
    if not scalar.requires_grad:
        return torch.zeros(())
    gradients = torch.autograd.grad(scalar, list(variables.values()), create_graph=True, materialize_grads=True)
    return sum(weigh("along_" + name, gradient) for name, gradient in zip(variables, gradients, strict=True))


operations = []


def op(call, twin, **inputs):
    """`twin` is a function of the inputs, or a module that stands for the layer "m"."""
    values = {
        name: sample(name, [ROWS if size == R else size for size in shape], dtype)
        for name, (dtype, shape) in inputs.items()
    }
    variables = {name: x.requires_grad_() for name, x in values.items() if x.is_floating_point()}
    if isinstance(twin, nn.Module):
        fill(twin, "m.")
        variables |= {"m_" + name.replace(".", "_"): p for name, p in twin.named_parameters()}
    y = twin(*values.values())
    value = weigh("upstream", y)
    first = slope(value, variables)
    sums = ", ".join(f"{x.item():.13g}" for x in (value, first, slope(first, variables)))
    declared = " ".join(
        f"IN({', '.join([name, 'NN_' + TYPES[dtype].upper(), *map(str, shape)])})"
        for name, (dtype, shape) in inputs.items()
    )
    operations.append(
        f'OPERATION({len(operations)}, {declared}, {call},\n  "{TYPES[y.dtype]} {list(y.shape)}", {sums})'
    )


A, AB = {"a": f32(R, 3)}, {"a": f32(R, 1, 3), "b": f32(4, 1)}
CUBE, PAIR = {"a": f32(R, 4, 3)}, {"a": f32(R, 3), "b": f32(R, 3)}

for name in ["add", "sub", "mul", "div", "minimum", "maximum", "eq", "ne", "lt", "le", "gt", "ge"]:
    op(f"nn_{name}(a, b)", getattr(torch, name), **AB)
for name in ["add", "mul", "maximum", "le", "gt", "ne"]:
    op(f"nn_{name}(i, j)", getattr(torch, name), i=i32(R, 4), j=u8(4))
for name in ["neg", "abs", "square", "exp", "sin", "cos", "tanh", "sigmoid", "relu", "isfinite"]:
    op(f"nn_{name}(a)", getattr(torch, name), **A)
for name in ["sqrt", "rsqrt", "log", "log1p"]:
    op(f"nn_{name}(nn_abs(a))", lambda a, name=name: getattr(a.abs(), name)(), **A)
for power in (0, 1, 2, 3, 4, 7, -1, -2):
    op(f"nn_pow(a, {power})", lambda a, power=power: a**power, **A)
for power in (0.5, -0.5, 1.7):
    op(f"nn_pow(nn_abs(a), {power})", lambda a, power=power: a.abs() ** power, **A)
op("nn_pow(nn_abs(a), b)", lambda a, b: a.abs() ** b, **AB)
op("nn_pow(2, a)", lambda a: 2**a, **A)
op("nn_div(i, 2)", lambda i: i / 2, i=i32(R))
op("nn_pow(i, 5)", lambda i: i**5, i=i32(R))
op("nn_div(nn_sub(1, a), rows)", lambda a: (1 - a) / ROWS, **A)
op("nn_mul(i, 0.25)", lambda i: i * 0.25, i=u8(R))
op("nn_sub(i, 1)", lambda i: i - 1, i=u8(R))
op("nn_add(nn_gt(a, 0), nn_gt(b, 0))", lambda a, b: (a > 0) + (b > 0), **PAIR)
op("nn_mul(nn_gt(a, 0), nn_gt(b, 0))", lambda a, b: (a > 0) * (b > 0), **PAIR)
op("nn_mul(nn_gt(a, 0), b)", lambda a, b: (a > 0) * b, **PAIR)
op("nn_exp(i)", torch.exp, i=i32(R))
op("nn_cast(nn_mul(a, 3), NN_I32)", lambda a: (a * 3).long(), **A)
op("nn_cast(i, NN_BOOL)", lambda i: i.bool(), i=i32(R))
op("nn_clamp(a, -0.5, 1)", lambda a: a.clamp(-0.5, 1), **A)
op("nn_clamp(a, b, 1)", lambda a, b: a.clamp(b, torch.tensor(1.0)), **AB)
op("nn_clamp(i, 1, 2)", lambda i: i.clamp(1, 2), i=i32(R))
op("nn_where(nn_gt(a, 0), b, 2)", lambda a, b: torch.where(a > 0, b, 2), **AB)
op("nn_mul(nn_detach(a), a)", lambda a: a.detach() * a, **A)
op("nn_leaky_relu(a, 0.2)", lambda a: F.leaky_relu(a, 0.2), **A)
op("nn_silu(a)", F.silu, **A)
op("nn_gelu(a)", F.gelu, **A)
op('nn_gelu(a, .approximate = "tanh")', lambda a: F.gelu(a, approximate="tanh"), **A)
op("nn_softplus(a)", F.softplus, **A)
op("nn_softplus(a, .beta = 3, .threshold = 2)", lambda a: F.softplus(a, 3, 2), **A)

for name in ["sum", "mean", "amax", "amin", "var", "std"]:
    reduce = getattr(torch, name)
    op(f"nn_{name}(a)", reduce, **CUBE)
    op(f"nn_{name}(a, .dim = 0)", lambda a, reduce=reduce: reduce(a, 0), **CUBE)
    op(
        f"nn_{name}(a, .dims = NN_DIMS(0, -1), .keepdim = true)",
        lambda a, r=reduce: r(a, (0, -1), keepdim=True),
        **CUBE,
    )
op("nn_sum(a, 1)", lambda a: a.sum(1), **CUBE)
op("nn_sum(a, .dim = 0)", lambda a: a.sum(0), a=f32())
op("nn_sum(nn_gt(a, 0), .dim = 1)", lambda a: (a > 0).sum(1), **CUBE)
op("nn_var(a, .dim = 1, .correction = 0)", lambda a: a.var(1, correction=0), **CUBE)
op("nn_argmax(a)", torch.argmax, **CUBE)
op("nn_argmax(nn_transpose(a, 0, 2))", lambda a: a.transpose(0, 2).argmax(), **CUBE)
op("nn_argmax(i, .dim = 1, .keepdim = true)", lambda i: i.argmax(1, True), i=i32(R, 6))
for dim in (0, 1, -1):
    op(f"nn_softmax(a, {dim})", lambda a, dim=dim: a.softmax(dim), **CUBE)
    op(f"nn_log_softmax(a, {dim})", lambda a, dim=dim: a.log_softmax(dim), **CUBE)


def scan(a, b):
    ys = [b[0]]
    for t in range(1, len(b)):
        ys.append(b[t] + a[t] * ys[-1])
    return torch.stack(ys)


op("nn_linear_scan(a, b)", scan, **PAIR)
op("nn_linear_scan(a, b, .reverse = true)", lambda a, b: scan(a.flip(0), b.flip(0)).flip(0), a=f32(R, 1), b=f32(R, 3))
op("nn_linear_scan(0.9, b)", lambda b: scan([0.9] * 6, b), b=f32(6))

op("nn_reshape(a, rows, 2, -1)", lambda a: a.reshape(ROWS, 2, -1), **CUBE)
op("nn_reshape(a, -1, 6)", lambda a: a.reshape(-1, 6), **CUBE)
op("nn_reshape(a, nn_dim_mul(rows, 4), 1, nn_size(a, 2))", lambda a: a.reshape(-1, 1, 3), **CUBE)
op("nn_reshape(a)", lambda a: a.reshape(()), a=f32(1, 1))
op("nn_flatten(a)", torch.flatten, **CUBE)
op("nn_flatten(a)", torch.flatten, a=f32())
op("nn_flatten(a, .start_dim = 1)", lambda a: a.flatten(1), **CUBE)
op("nn_flatten(a, .end_dim = 1)", lambda a: a.flatten(0, 1), **CUBE)
op("nn_permute(a, -1, 0, 1)", lambda a: a.permute(-1, 0, 1), **CUBE)
op("nn_transpose(a, 0, -1)", lambda a: a.transpose(0, -1), **CUBE)
op("nn_squeeze(a)", torch.squeeze, a=f32(1, R, 1, 3))
op("nn_squeeze(a, 2)", lambda a: a.squeeze(2), a=f32(1, R, 1, 3))
op("nn_squeeze(a, .dims = NN_DIMS(0, 3))", lambda a: a.squeeze(0, 3), a=f32(1, R, 1, 3))
op("nn_unsqueeze(a, -2)", lambda a: a.unsqueeze(-2), **A)
op("nn_expand(a, rows, -1, 3)", lambda a: a.expand(ROWS, -1, 3), a=f32(4, 1))
op("nn_narrow(a, 1, 1, 2)", lambda a: a.narrow(1, 1, 2), **CUBE)
op("nn_narrow(a, -1, -2, 2)", lambda a: a.narrow(-1, -2, 2), **CUBE)
op("nn_narrow(a, 0, -1, 1)", lambda a: a[-1:], **CUBE)
op("nn_narrow(a, 0, 1, 3)", lambda a: a[1:4], **CUBE)
op("nn_narrow(a, 1, 2, rows)", lambda a: a[:, 2 : 2 + ROWS], a=f32(3, 9))
op(
    "nn_cat(1, nn_narrow(a, 1, 5, 2), nn_narrow(a, 1, 1, 3), nn_narrow(a, 1, 2, 4), nn_narrow(a, 1, 4, 1))",
    lambda a: torch.cat([a[:, 5:7], a[:, 1:4], a[:, 2:6], a[:, 4:5]], 1),
    a=f32(R, 9),
)
op("nn_matmul(nn_narrow(a, 1, 0, 2), nn_narrow(a, 2, 1, 2))", lambda a: a[:, :2] @ a[:, :, 1:3], a=f32(R, 4, 4))
op("nn_cat(1, a, b, a)", lambda a, b: torch.cat([a, b, a], 1), a=f32(R, 2), b=f32(R, 17))
op("nn_cat(-1, i, a)", lambda i, a: torch.cat([i, a], -1), i=i32(R, 2), a=f32(R, 1))
op("nn_cat(0, a, b, a)", lambda a, b: torch.cat([a, b, a]), **PAIR)
op("nn_narrow(nn_exp(nn_cat(0, a, b)), 0, rows, rows)", lambda a, b: torch.cat([a, b]).exp()[ROWS:], **PAIR)
op("nn_gather(a, 1, i)", lambda a, i: a.gather(1, i), a=f32(R, 3), i=i32(R, 6))
op("nn_gather(a, 1, i)", lambda a, i: a.gather(1, i), a=f32(R, 4, 3), i=i32(R, 1, 2))
op("nn_gather(a, 1, i)", lambda a, i: a.gather(1, i), a=f32(R, 40), i=i32(R, 1))
op("nn_gather(a, 0, i)", lambda a, i: a.gather(0, i), a=f32(R, 3), i=i32(2, 3))
op("nn_gather(j, 1, i)", lambda j, i: j.gather(1, i), j=u8(9, 3), i=i32(R, 1))
op("nn_index_select(a, 0, i)", lambda a, i: a.index_select(0, i), a=f32(3, 4), i=i32(R))
op("nn_index_select(a, -1, i)", lambda a, i: a.index_select(-1, i.long()), a=f32(R, 2, 3), i=u8())
op("nn_add(nn_arange(rows), nn_full(0.5, 2, 1))", lambda: torch.arange(ROWS) + torch.full((2, 1), 0.5))

for left, right in [
    ((4,), (4,)),
    ((R, 4), (4,)),
    ((4,), (4, 3)),
    ((R, 4), (4, 3)),
    ((3, R), (R, 2)),
    ((R, 2, 4), (4, 3)),
    ((4,), (R, 4, 3)),
    ((R, 2, 4), (4,)),
    ((R, 1, 2, 4), (3, 4, 6)),
    ((1, 2, 1, 4), (1, 2, 4, 1)),
]:
    op("nn_matmul(a, b)", torch.matmul, a=f32(*left), b=f32(*right))


class Lora(nn.Linear):
    def __init__(self, inputs, outputs, rank, alpha):
        super().__init__(inputs, outputs)
        self.lora_A, self.lora_B = nn.Linear(inputs, rank, bias=False), nn.Linear(rank, outputs, bias=False)
        self.scale = alpha / rank

    def forward(self, x):
        return super().forward(x) + self.scale * self.lora_B(self.lora_A(x))


IMAGES = {"a": f32(R, 4, 6, 5)}
op('nn_linear("m", a, 6)', nn.Linear(3, 6), **CUBE)
op('nn_linear("m", a, 1, .bias = false)', nn.Linear(3, 1, bias=False), a=f32(3))
op('nn_lora_linear("m", a, 6, .rank = 2, .alpha = 3)', Lora(3, 6, 2, 3), **A)
op('nn_lora_linear("m", a, 6)', Lora(3, 6, 8, 8), **A)
op('nn_conv2d("m", a, 3, 3)', nn.Conv2d(4, 3, 3), **IMAGES)
op('nn_conv2d("m", a, 1, 1, .bias = false)', nn.Conv2d(2, 1, 1, bias=False), a=f32(2, 3, 3))
op('nn_conv2d("m", a, 3, 3, .stride = 2, .padding = 1)', nn.Conv2d(4, 3, 3, 2, 1), **IMAGES)
op('nn_conv2d("m", a, 6, 3, .padding = 2, .dilation = 2, .groups = 2)', nn.Conv2d(4, 6, 3, 1, 2, 2, 2), **IMAGES)
op('nn_conv2d("m", a, 4, 2, .groups = 4)', nn.Conv2d(4, 4, 2, groups=4), **IMAGES)
op(
    'nn_conv2d("m", a, 2, NN_DIMS(3, 2), .stride = NN_DIMS(1, 2), .padding = NN_DIMS(1, 0))',
    nn.Conv2d(4, 2, (3, 2), (1, 2), (1, 0)),
    **IMAGES,
)
op('nn_conv_transpose2d("m", a, 3, 2)', nn.ConvTranspose2d(4, 3, 2), **IMAGES)
op(
    'nn_conv_transpose2d("m", a, 3, 3, .stride = 2, .padding = 1, .output_padding = 1)',
    nn.ConvTranspose2d(4, 3, 3, 2, 1, 1),
    **IMAGES,
)
op(
    'nn_conv_transpose2d("m", a, 6, 2, .stride = 3, .dilation = 2, .groups = 2, .bias = false)',
    nn.ConvTranspose2d(4, 6, 2, 3, groups=2, bias=False, dilation=2),
    **IMAGES,
)
op(
    'nn_conv1d("m", a, 6, 3, .stride = 2, .padding = 2, .dilation = 2, .groups = 2)',
    nn.Conv1d(4, 6, 3, 2, 2, 2, 2),
    a=f32(R, 4, 9),
)
op(
    'nn_conv_transpose1d("m", a, 3, 3, .stride = 2, .output_padding = 1)',
    nn.ConvTranspose1d(4, 3, 3, 2, 0, 1),
    a=f32(4, 5),
)

PLANES = {"a": f32(R, 2, 7, 6)}
op("nn_max_pool2d(a, 2)", nn.MaxPool2d(2), **PLANES)
op("nn_max_pool2d(a, 3, .stride = 2, .padding = 1, .ceil_mode = true)", nn.MaxPool2d(3, 2, 1, ceil_mode=True), **PLANES)
op(
    "nn_max_pool2d(a, NN_DIMS(2, 3), .padding = NN_DIMS(0, 1), .dilation = NN_DIMS(1, 2))",
    nn.MaxPool2d((2, 3), padding=(0, 1), dilation=(1, 2)),
    a=f32(2, 6, 7),
)
op("nn_max_pool1d(a, 2, .padding = 1, .ceil_mode = true)", nn.MaxPool1d(2, padding=1, ceil_mode=True), a=f32(R, 2, 7))
op("nn_avg_pool2d(a, NN_DIMS(3, 2))", nn.AvgPool2d((3, 2)), **PLANES)
op("nn_avg_pool2d(a, 3, .stride = 2, .padding = 1, .ceil_mode = true)", nn.AvgPool2d(3, 2, 1, True), **PLANES)
op(
    "nn_avg_pool2d(a, 3, .stride = 1, .padding = 1, .count_include_pad = false)",
    nn.AvgPool2d(3, 1, 1, count_include_pad=False),
    **PLANES,
)
op("nn_avg_pool1d(a, 4, .stride = 3, .ceil_mode = true)", nn.AvgPool1d(4, 3, 0, True), a=f32(2, 3))
op("nn_interpolate(a, .scale_factor = 2)", nn.Upsample(scale_factor=2), a=f32(R, 2, 3, 4))
op("nn_interpolate(a, .scale_factor = 0.7)", nn.Upsample(scale_factor=0.7), a=f32(R, 2, 9))
op("nn_interpolate(a, .size = NN_DIMS(6, 5, 3))", nn.Upsample((6, 5, 3)), a=f32(R, 1, 2, 3, 4))

op('nn_embedding("m", i, 4, 19)', nn.Embedding(4, 19), i=i32(R, 2))
op('nn_layer_norm("m", a)', nn.LayerNorm(19), a=f32(R, 2, 19))
op(
    'nn_layer_norm("m", a, .eps = 0.1, .bias = false, .normalized_shape = NN_DIMS(4, 3))',
    nn.LayerNorm((4, 3), 0.1, bias=False),
    **CUBE,
)
op('nn_layer_norm("m", a, .elementwise_affine = false)', nn.LayerNorm(5, elementwise_affine=False), a=f32(5))
op('nn_rms_norm("m", a)', nn.RMSNorm(3, torch.finfo(torch.float32).eps), **CUBE)
op('nn_batch_norm("m", a, .training = true)', nn.BatchNorm2d(4), **IMAGES)
op('nn_batch_norm("m", a, .training = true, .eps = 0.1, .affine = false)', nn.BatchNorm1d(3, 0.1, affine=False), **A)
op('nn_batch_norm("m", a, .training = false)', nn.BatchNorm1d(4).eval(), **CUBE)
op(
    'nn_batch_norm("m", a, .training = false, .track_running_stats = false)',
    nn.BatchNorm1d(4, track_running_stats=False).eval(),
    **CUBE,
)


def attend(q, k, v, mask=None, **options):
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):  # the one with a second derivative
        return F.scaled_dot_product_attention(q, k, v, mask, **options)


QKV = {"q": f32(R, 2, 3, 4), "k": f32(R, 2, 5, 4), "v": f32(R, 2, 5, 3)}
op("nn_scaled_dot_product_attention(q, k, v, .is_causal = true)", lambda *x: attend(*x, is_causal=True), **QKV)
op(
    "nn_scaled_dot_product_attention(q, k, v, .attn_mask = a, .scale = 0.3)",
    lambda *x: attend(*x, scale=0.3),
    **QKV,
    a=f32(3, 5),
)
op(
    "nn_scaled_dot_product_attention(q, k, v, .attn_mask = nn_eq(i, 0))",
    lambda q, k, v, i: attend(q, k, v, i == 0),
    **QKV,
    i=i32(R, 1, 3, 5),
)
op("nn_scaled_dot_product_attention(a, a, a, .is_causal = true)", lambda a: attend(a, a, a, is_causal=True), **A)


class Lstm(nn.LSTMCell):
    def forward(self, x, h, c):
        return torch.cat(super().forward(x, (h, c)), 1)


op('nn_gru_cell("m", a, h)', nn.GRUCell(3, 5), **A, h=f32(R, 5))
op('nn_gru_cell("m", a, h, .bias = false)', nn.GRUCell(3, 2, False), a=f32(3), h=f32(2))
op('side_by_side(nn_lstm_cell("m", a, h, c))', Lstm(3, 5), **A, h=f32(R, 5), c=f32(R, 5))


class DeepLstm(nn.LSTM):
    def forward(self, x, h, c):
        output, state = super().forward(x, (h, c))
        return output + sum(state).sum(0).repeat(1, 2).unsqueeze(1)


class PackedGru(nn.GRU):
    def forward(self, x, i):
        output, h = super().forward(nn.utils.rnn.pack_padded_sequence(x, i + 1, enforce_sorted=False))
        return torch.cat([nn.utils.rnn.pad_packed_sequence(output, total_length=len(x))[0], h.repeat(1, 1, 2)])


op(
    'with_states(nn_lstm("m", a, 2, .num_layers = 2, .bidirectional = true, .batch_first = true, .h = h, .c = c))',
    DeepLstm(3, 2, 2, bidirectional=True, batch_first=True),
    a=f32(R, 4, 3),
    h=f32(4, R, 2),
    c=f32(4, R, 2),
)
op(
    'above_states(nn_gru("m", a, 2, .bidirectional = true, .bias = false, .lengths = nn_add(i, 1)))',
    PackedGru(3, 2, bias=False, bidirectional=True),
    a=f32(4, R, 3),
    i=i32(R),
)
op("nn_select(a, 1, -2)", lambda a: a.select(1, -2), **A)
op("nn_select(a, 0, i)", lambda a, i: a.select(0, i), **A, i=i32())

bce, entropy, LABELLED = F.binary_cross_entropy_with_logits, F.cross_entropy, {"a": f32(R, 4), "i": i32(R)}
op("nn_mse_loss(a, b)", F.mse_loss, **PAIR)
op("nn_mse_loss(a, 1, .reduction = NN_SUM)", lambda a: (a - 1).square().sum(), **A)
op("nn_l1_loss(a, b, .reduction = NN_NONE)", lambda a, b: F.l1_loss(a, b, reduction="none"), **PAIR)
op("nn_huber_loss(a, b)", F.huber_loss, **PAIR)
op("nn_huber_loss(a, b, .delta = 0.3)", lambda a, b: F.huber_loss(a, b, delta=0.3), **PAIR)
op("nn_bce_with_logits(a, nn_sigmoid(b))", lambda a, b: bce(a, b.sigmoid()), **PAIR)
op("nn_bce_with_logits(a, 1)", lambda a: bce(a, torch.ones_like(a)), **A)
op(
    "nn_bce_with_logits(a, nn_sigmoid(b), .weight = i, .pos_weight = j)",
    lambda a, b, i, j: bce(a, b.sigmoid(), i.double(), pos_weight=j.double()),
    **PAIR,
    i=i32(R, 1),
    j=i32(3),
)
op("nn_cross_entropy(a, i)", entropy, **LABELLED)
op("nn_cross_entropy(a, i)", entropy, a=f32(4), i=i32())
op("nn_cross_entropy(a, i)", lambda a, i: entropy(a, i.long()), a=f32(R, 4), i=u8(R))
op("nn_cross_entropy(a, 2)", lambda a: entropy(a, torch.full((ROWS,), 2)), **A)
op("nn_cross_entropy(a, nn_arange(rows))", lambda a: entropy(a, torch.arange(ROWS)), a=f32(R, R))
op(
    "nn_cross_entropy(a, i, .reduction = NN_NONE, .ignore_index = 0)",
    lambda a, i: entropy(a, i, reduction="none", ignore_index=0),
    a=f32(R, 4, 2, 3),
    i=i32(R, 2, 3),
)
op("nn_cross_entropy(a, nn_where(nn_eq(i, 1), -100, i))", lambda a, i: entropy(a, i, ignore_index=1), **LABELLED)
op("nn_cross_entropy(a, i, .label_smoothing = 0.1)", lambda a, i: entropy(a, i, label_smoothing=0.1), **LABELLED)
op(
    "nn_cross_entropy(a, i, .weight = nn_add(j, 1), .ignore_index = 1, .label_smoothing = 0.2)",
    lambda a, i, j: entropy(a, i, j + 1.0, ignore_index=1, label_smoothing=0.2),
    **LABELLED,
    j=i32(4),
)
op("nn_cross_entropy(a, nn_softmax(b, 1))", lambda a, b: entropy(a, b.softmax(1)), **PAIR)
op(
    "nn_cross_entropy(a, nn_softmax(b, 1), .weight = j, .label_smoothing = 0.1)",
    lambda a, b, j: entropy(a, b.softmax(1), j.double(), label_smoothing=0.1),
    a=f32(R, 4, 2),
    b=f32(R, 4, 2),
    j=i32(4),
)

for name in ["floor", "ceil", "trunc", "round", "expm1"]:
    op(f"nn_mul(a, nn_{name}(a))", lambda a, name=name: a * getattr(a, name)(), **A)
op("nn_atan2(a, b)", torch.atan2, **AB)
for name in ["fmod", "remainder"]:
    op(f"nn_{name}(nn_mul(a, M_PI), b)", lambda a, b, name=name: getattr(a * math.pi, name)(b), **AB)
for mode in ["floor", "trunc"]:
    op(
        f'nn_mul(a, nn_div(nn_mul(a, M_PI), b, .rounding_mode = "{mode}"))',
        lambda a, b, mode=mode: a * torch.div(a * math.pi, b, rounding_mode=mode),
        **AB,
    )


def einsum(equation, *shapes):
    inputs = {name: f32(*shape) for name, shape in zip("abc", shapes, strict=False)}
    op(f'nn_einsum("{equation}", {", ".join(inputs)})', lambda *x: torch.einsum(equation, *x), **inputs)


einsum("bA", (R, 4))
einsum("ii", (R, R))
einsum("iij,jk,kl->i", (3, 3, 4), (4, R), (R, 6))
einsum("...ij, ...jk", (R, 1, 2, 3), (4, 3, 5))
einsum("i...,ij->j", (2, R, 3), (1, 4))
einsum("i,,j->ji", (R,), (), (3,))
op("nn_stack(-1, a, b, a)", lambda a, b: torch.stack([a, b, a], -1), **PAIR)
op("nn_stack_array(0, ((nn_tensor[]){a, b, a}), 2)", lambda a, b: torch.stack([a, b]), **PAIR)
op("nn_cat_array(0, ((nn_tensor[]){a, b, a, a, b}), 5)", lambda a, b: torch.cat([a, b, a, a, b]), **PAIR)
op("nn_pad(a, NN_DIMS(2, -1, -2, 1), .value = 1.5)", lambda a: F.pad(a, (2, -1, -2, 1), value=1.5), **PLANES)
for mode in ["reflect", "replicate", "circular"]:
    op(f'nn_pad(a, NN_DIMS(2, 3, -1, 2), "{mode}")', lambda a, mode=mode: F.pad(a, (2, 3, -1, 2), mode), **PLANES)

# The weights of interpolation are f32, so these are powers of two.
op('nn_interpolate(a, .scale_factor = 0.8, .mode = "linear")', nn.Upsample(None, 0.8, "linear"), a=f32(R, 2, 9))
op('nn_interpolate(a, NN_DIMS(4, 8), .mode = "bilinear")', nn.Upsample((4, 8), None, "bilinear"), **PLANES)
op(
    'nn_interpolate(a, NN_DIMS(5, 1, 3), .mode = "trilinear", .align_corners = true)',
    nn.Upsample((5, 1, 3), None, "trilinear", True),
    a=f32(R, 1, 2, 3, 4),
)

VOLUMES = {"a": f32(R, 2, 3, 4, 5)}
op('nn_conv3d("m", a, 3, NN_DIMS(2, 3, 1), .stride = 2, .padding = 1)', nn.Conv3d(2, 3, (2, 3, 1), 2, 1), **VOLUMES)
op('nn_conv_transpose3d("m", a, 2, 2, .stride = 2)', nn.ConvTranspose3d(2, 2, 2, 2), **VOLUMES)
op("nn_max_pool3d(a, 2, .ceil_mode = true)", nn.MaxPool3d(2, ceil_mode=True), **VOLUMES)
op("nn_avg_pool3d(a, 3, .stride = 2, .padding = 1)", nn.AvgPool3d(3, 2, 1), **VOLUMES)
op('nn_group_norm("m", a, 2)', nn.GroupNorm(2, 4), **IMAGES)

AFFINE = {"w": f32(4), "b": f32(4)}
op("nn_functional_linear(a, w, b)", F.linear, **CUBE, w=f32(5, 3), b=f32(5))
op("nn_functional_embedding(i, w)", F.embedding, i=i32(R, 2), w=f32(3, 5))
op("nn_functional_conv1d(a, w, .groups = 2)", lambda a, w: F.conv1d(a, w, groups=2), **CUBE, w=f32(6, 2, 2))
op(
    "nn_functional_conv_transpose2d(a, w, b, .stride = 2, .groups = 2)",
    lambda a, w, b: F.conv_transpose2d(a, w, b, 2, groups=2),
    **IMAGES,
    w=f32(4, 3, 2, 1),
    b=f32(6),
)
op("nn_functional_layer_norm(a, w, w)", lambda a, w: F.layer_norm(a, (4, 3), w, w), **CUBE, w=f32(4, 3))
op("nn_functional_rms_norm(a, w, 0.1)", lambda a, w: F.rms_norm(a, (3,), w, 0.1), **CUBE, w=f32(3))
op("nn_functional_group_norm(a, 2, w, b)", lambda a, w, b: F.group_norm(a, 2, w, b), **CUBE, **AFFINE)
op(
    "nn_functional_batch_norm(a, .weight = w, .bias = b, .training = true)",
    lambda a, w, b: F.batch_norm(a, None, None, w, b, True),
    **CUBE,
    **AFFINE,
)


def rotate(x, positions, base, pairs, interleaved):
    """Each pair as a complex number."""
    turned = x[..., : 2 * pairs]
    turned = turned.unflatten(-1, (pairs, 2)) if interleaved else turned.unflatten(-1, (2, pairs)).mT
    angles = positions[..., None] * base ** (-torch.arange(pairs) / pairs)
    turned = torch.view_as_real(torch.view_as_complex(turned.contiguous()) * torch.exp(1j * angles))
    return torch.cat([(turned if interleaved else turned.mT).flatten(-2), x[..., 2 * pairs :]], -1)


op("nn_rotary_embedding(a, nn_arange(7))", lambda a: rotate(a, torch.arange(7), 10000, 3, False), **PLANES)
op(
    "nn_rotary_embedding(a, b, .base = 50, .interleaved = true, .rotary_dim = 4)",
    lambda a, b: rotate(a, b, 50, 2, True),
    **PLANES,
    b=f32(R, 1, 7),
)
op(
    "nn_scaled_dot_product_attention(q, k, v, b, .enable_gqa = true)",
    lambda *x: attend(*x, enable_gqa=True),
    q=f32(R, 6, 3, 4),
    k=f32(R, 2, 5, 4),
    v=f32(R, 3, 5, 2),
    b=f32(6, 1, 5),
)


def ops(twins, **inputs):
    """Several calls as one operation, which compiles sooner than each would. Their results are flattened and joined."""
    calls = ", ".join(f"nn_flatten({call})" for call in twins)
    op(f"nn_cat(0, {calls})", lambda *x: torch.cat([twin(*x).flatten() for twin in twins.values()]), **inputs)


FIXED, FIXED_PAIR, BLOCK = {"a": f32(3, 5)}, {"a": f32(3, 5), "b": f32(5)}, {"a": f32(4, 5, 3)}
ops({f"nn_{name}(a)": getattr(F, name) for name in ["mish", "selu", "logsigmoid", "softsign", "elu"]}, **FIXED)
ops(
    {f"nn_{name}(nn_mul(a, 4))": lambda a, name=name: getattr(F, name)(a * 4) for name in ["relu6", "hardswish"]}
    | {
        "nn_hardsigmoid(nn_mul(a, 4))": lambda a: F.relu6(a * 4 + 3) / 6,  # PyTorch's own has a slope in f32
        "nn_hardtanh(a, -1, 0.5)": lambda a: F.hardtanh(a, -1, 0.5),
        "nn_elu(a, 0.3)": lambda a: F.elu(a, 0.3),
        "nn_celu(a, 2)": lambda a: F.celu(a, 2),
    },
    **FIXED,
)
ops({f"nn_{name}(a)": getattr(torch, name) for name in ["sign", "reciprocal", "erf", "tan", "atan", "exp2"]}, **FIXED)
ops({f"nn_{name}(a)": getattr(torch, name) for name in ["sinh", "cosh", "asinh"]}, **FIXED)
ops({f"nn_{n}(nn_div(a, 2))": lambda a, n=n: getattr(a / 2, n)() for n in ["asin", "acos", "atanh"]}, **FIXED)
ops({f"nn_{n}(nn_add(a, 3))": lambda a, n=n: getattr(a + 3, n)() for n in ["acosh", "log2", "log10"]}, **FIXED)
ops(
    {f"nn_{name}(a, b)": getattr(torch, name) for name in ["hypot", "logaddexp"]}
    | {"nn_lerp(a, b, nn_sin(a))": lambda a, b: a.lerp(b, a.sin())},
    **FIXED_PAIR,
)
op("nn_glu(a, 1)", lambda a: F.glu(a, 1), **CUBE)
op('nn_prelu("m", a, 4)', nn.PReLU(4), **CUBE)
op(
    "nn_masked_fill(nn_functional_prelu(a, b), nn_logical_not(i), 2.5)",
    lambda a, b, i: F.prelu(a, b).masked_fill(i == 0, 2.5),
    **A,
    b=f32(1),
    i=i32(3),
)
ops({f"nn_logical_{n}(i, j)": getattr(torch, f"logical_{n}") for n in ["and", "or", "xor"]}, i=i32(4, 5), j=u8(5))
op("nn_add(nn_tril(a, -1), nn_triu(nn_sin(a), 1))", lambda a: a.tril(-1) + a.sin().triu(1), a=f32(2, R, 4))
op("nn_mul(nn_one_hot(i, 3), nn_eye(rows, 3))", lambda i: F.one_hot(i, 3) * torch.eye(ROWS, 3), i=i32(R))
ops(
    {
        "nn_logsumexp(a, 0)": lambda a: a.logsumexp(0),
        "nn_max(a, 0).values": lambda a: a.max(0).values,
        "nn_min(a, 0, .keepdim = true).indices": lambda a: a.min(0).indices,
        "nn_argmin(a)": torch.argmin,
        "nn_any(nn_gt(a, 1), 0)": lambda a: (a > 1).any(0),
        "nn_all(nn_lt(a, 1.5), 0)": lambda a: (a < 1.5).all(0),
    },
    **CUBE,
)
ops(
    {
        f"nn_vector_norm(a, {order}, .dim = 0)": lambda a, p=float(order): torch.linalg.vector_norm(a, p, 0)
        for order in ["2", "1", "3", "-1.5", "INFINITY"]
    },
    **A,
)
op("nn_normalize(a)", F.normalize, **CUBE)
op("nn_cumprod(nn_cumsum(a, 1), 0)", lambda a: a.cumsum(1).cumprod(0), **CUBE)
op("nn_prod(a, .dims = NN_DIMS(0, 2), .keepdim = true)", lambda a: a.prod(0, True).prod(2, True), **CUBE)
op(
    "nn_roll(nn_flip(a, NN_DIMS(0, 2)), NN_DIMS(7, -1), NN_DIMS(0, 1))",
    lambda a: a.flip(0, 2).roll((7, -1), (0, 1)),
    **CUBE,
)
op("nn_repeat(nn_repeat_interleave(a, 2, 0), 2, 3, 2)", lambda a: a.repeat_interleave(2, 0).repeat(2, 3, 2), **A)
op("nn_slice(nn_slice(a, 0, -3, -1), 1, 1, INT64_MAX, 2)", lambda a: a[-3:-1, 1::2], **CUBE)
ops(
    {
        "nn_slice(a, 1, -9, 9, 2)": lambda a: a[:, -9:9:2],
        "nn_diagonal(a, 1)": lambda a: a.diagonal(1),
        "nn_diagonal(a, -1, 2, 0)": lambda a: a.diagonal(-1, 2, 0),
        "nn_unfold(a, 1, 3, 2)": lambda a: a.unfold(1, 3, 2),
        "nn_unfold(a, 0, 2, 2)": lambda a: a.unfold(0, 2, 2),
    },
    **BLOCK,
)
op("nn_diagonal(a, 0, 2, 0)", lambda a: a.diagonal(0, 2, 0), a=f32(R, 2, R))
op("nn_pixel_shuffle(a, 2)", nn.PixelShuffle(2), a=f32(R, 8, 2, 3))
op("nn_pixel_unshuffle(a, 2)", nn.PixelUnshuffle(2), a=f32(2, 4, 6))
for kind in ["avg", "max"]:
    ops(
        {
            f"nn_adaptive_{kind}_pool{len(size)}d({x}, NN_DIMS({str(list(size))[1:-1]}))": (
                lambda a, kind=kind, size=size: getattr(F, f"adaptive_{kind}_pool{len(size)}d")(
                    a[None] if len(size) == 3 else a, size
                )
            )
            for x, size in [("a", (2,)), ("a", (3, 4)), ("nn_unsqueeze(a, 0)", (2, 1, 3))]
        },
        **BLOCK,
    )
ops(
    {
        'nn_interpolate(a, NN_DIMS(2, 8), .mode = "bicubic")': nn.Upsample((2, 8), None, "bicubic"),
        'nn_interpolate(a, NN_DIMS(5, 9), .mode = "bicubic", .align_corners = true)': nn.Upsample(
            (5, 9), None, "bicubic", True
        ),
        'nn_interpolate(a, NN_DIMS(2, 7), .mode = "nearest-exact")': nn.Upsample((2, 7), None, "nearest-exact"),
    },
    a=f32(1, 2, 3, 4),
)
op("nn_grid_sample(a, b)", lambda a, b: F.grid_sample(a, b, align_corners=False), a=f32(R, 2, 3, 4), b=f32(R, 2, 3, 2))
op('nn_rnn_cell("m", a, h, .nonlinearity = "relu")', nn.RNNCell(3, 5, nonlinearity="relu"), **A, h=f32(R, 5))


class PlainRnn(nn.RNN):
    def forward(self, x):
        output, h = super().forward(x)
        return torch.cat([output, h.repeat(1, 1, 2)])


op('above_states(nn_rnn("m", a, 2, .bidirectional = true))', PlainRnn(3, 2, bidirectional=True), a=f32(4, R, 3))
op(
    "nn_nll_loss(nn_sin(a), i, nn_exp(nn_arange(4)), .ignore_index = 1)",
    lambda a, i: F.nll_loss(a.sin(), i, torch.arange(4).exp(), ignore_index=1),
    **LABELLED,
)
ops(
    {
        "nn_smooth_l1_loss(a, b, .beta = 0.7)": lambda a, b: F.smooth_l1_loss(a, b, beta=0.7),
        "nn_smooth_l1_loss(a, b, NN_SUM, 0)": lambda a, b: F.smooth_l1_loss(a, b, reduction="sum", beta=0),
        "nn_kl_div(a, nn_exp(b), NN_BATCHMEAN)": lambda a, b: F.kl_div(a, b.exp(), reduction="batchmean"),
        "nn_kl_div(a, b, NN_SUM, true)": lambda a, b: F.kl_div(a, b, reduction="sum", log_target=True),
        "nn_binary_cross_entropy(nn_sigmoid(a), nn_sigmoid(b), nn_arange(3))": (
            lambda a, b: F.binary_cross_entropy(a.sigmoid(), b.sigmoid(), torch.arange(3.0))
        ),
    },
    **PAIR,
)


write("operations.def", operations, __file__)
