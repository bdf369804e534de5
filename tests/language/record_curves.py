#!/usr/bin/env python3
"""Rewrites curves.def with the losses of each training run below in PyTorch. It needs a Python that has torch."""

import torch
from recorded import fill, sample, write
from torch import nn, optim
from torch.nn.functional import cross_entropy as entropy


class Dense(nn.Module):
    input = (3,)

    def __init__(self):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(3, 19), nn.Linear(19, 3)

    def forward(self, x):
        return self.fc2(self.fc1(x).tanh())


class Convolutional(nn.Module):
    input = (2, 6, 5)

    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(2, 5, 3, 2, 1), nn.ConvTranspose2d(5, 2, 2, 2)
        self.fc = nn.Linear(72, 3)

    def forward(self, x):
        return self.fc(self.up(self.down(x).relu()).flatten(1))


curves = []


def curve(call, algorithm, network=Dense, clip_norm=None, warm_up=False, only="", no_decay=None, **options):
    """Twelve steps with batches of 7, 6, 5, 7, ... rows."""
    net, losses = network(), []
    fill(net, "", 0.25)
    trained = {name: p for name, p in net.named_parameters() if name.startswith(only)}
    groups = [
        {"params": [p]} | ({"weight_decay": 0} if no_decay and name.endswith(no_decay) else {})
        for name, p in trained.items()
    ]
    optimizer = algorithm(groups, **options)
    schedule = optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 5, 1) if warm_up else 1)
    for step in range(12):
        rows = 7 - step % 3
        x, y = sample("x", (rows, *net.input), first=step), sample("y", (rows,), torch.int64, first=step)
        loss = entropy(net(x), y)
        net.zero_grad()
        loss.backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(trained.values(), clip_norm)
        optimizer.step()
        schedule.step()
        losses.append(f"{loss.item():.10g}")
    curves.append(f"CURVE({len(curves)}, {network.__name__.lower()}, {call},\n  {', '.join(losses)})")


def curve_by_hand(call, make_optimizer, before_step=None, penalty=None, clip_norm=None, accumulate=1):
    """The same steps, for an optimizer that is made from a dict of the parameters. The hook sees their gradients."""
    net, losses = Dense(), []
    fill(net, "", 0.25)
    parameters = dict(net.named_parameters())
    optimizer = make_optimizer(parameters)
    for step in range(12):
        rows = 7 - step % 3
        loss = entropy(net(sample("x", (rows, 3), first=step)), sample("y", (rows,), torch.int64, first=step))
        losses.append(f"{loss.item():.10g}")
        first = step - step % accumulate
        share = rows / sum(7 - call % 3 for call in range(first, first + accumulate))
        (share * loss + (penalty(parameters) if penalty else 0)).backward()
        if (step + 1) % accumulate:
            continue
        if before_step:
            before_step(step // accumulate, optimizer.param_groups, parameters)
        if clip_norm:
            nn.utils.clip_grad_norm_(parameters.values(), clip_norm)
        optimizer.step()
        optimizer.zero_grad()
    curves.append(f"CURVE({len(curves)}, dense, {call},\n  {', '.join(losses)})")


def layer(parameters, name, **options):
    return {"params": [p for key, p in parameters.items() if key.startswith(name)], **options}


def warm_groups(step, groups, _):
    for group in groups:
        group["lr"] = group.setdefault("initial_lr", group["lr"]) * min((step + 1) / 5, 1)


def cycle(step, groups, _):
    height = abs(step % 8 - 4) / 4
    groups[0].update(lr=0.05 - 0.04 * height, betas=(0.5 + 0.4 * height, 0.999 - 0.1 * height), weight_decay=height)


def change_settings(step, groups, _):
    if step >= 4:
        groups[0].update(betas=(0.5, 0.875), weight_decay=0.25)
        groups[1].update(betas=(0.0, 0.875), weight_decay=0.25)


def clip_each(_step, _groups, parameters):
    for parameter in parameters.values():
        nn.utils.clip_grad_norm_([parameter], 0.3)


def trained_by(name, algorithm, **options):
    """For options that have the same names on both sides."""
    spelled = "".join(f", .{key} = {str(value).lower()}" for key, value in options.items())
    curve(f'nn_{name}("opt", loss{spelled})', algorithm, **options)


trained_by("sgd", optim.SGD)
trained_by("sgd", optim.SGD, lr=0.1, momentum=0.9, dampening=0.3, weight_decay=0.05)
trained_by("sgd", optim.SGD, lr=0.1, momentum=0.8, nesterov=True, clip_norm=0.7)
trained_by("sgd", optim.SGD, lr=0.02, weight_decay=0.5, maximize=True)
trained_by("adam", optim.Adam)
trained_by("adam", optim.Adam, lr=0.03, eps=1e-3, weight_decay=0.1, clip_norm=0.7)
trained_by("adamw", optim.AdamW, lr=0.05)
trained_by("adamw", optim.AdamW, lr=0.05, weight_decay=0)
trained_by("rmsprop", optim.RMSprop)
trained_by("rmsprop", optim.RMSprop, lr=0.003, alpha=0.9, eps=1e-4, weight_decay=0.1, momentum=0.5, centered=True)
curve('nn_adam("opt", loss, .beta1 = 0, .beta2 = 0.5, .amsgrad = true)', optim.Adam, betas=(0.0, 0.5), amsgrad=True)
curve('nn_adam("opt", loss, .lr = 0.05, .params = "*, !fc1.*")', optim.Adam, lr=0.05, only="fc2.")
curve(
    'nn_adamw("opt", loss, .lr = 0.05, .weight_decay = 0.5, .no_decay = "*.bias", .lr_scale = warm_up())',
    optim.AdamW,
    lr=0.05,
    weight_decay=0.5,
    no_decay=".bias",
    warm_up=True,
)
curve('nn_adam("opt", loss, .lr = 0.01)', optim.Adam, Convolutional, lr=0.01)
curve_by_hand(
    'nn_param_group("opt", "head", "fc2.*", .lr = 0.05, .weight_decay = 0, .beta1 = 0.5);\n'
    '  nn_adamw("opt", loss, .lr = 0.02, .weight_decay = 0.5, .clip_norm = 0.7, .lr_scale = warm_up())',
    lambda p: optim.AdamW(
        [layer(p, "fc1"), layer(p, "fc2", lr=0.05, weight_decay=0, betas=(0.5, 0.999))], 0.02, weight_decay=0.5
    ),
    warm_groups,
    clip_norm=0.7,
)
curve_by_hand(
    'decay_by_depth(); nn_adam("opt", loss, .lr = 0.05, .accumulate = 2)',
    lambda p: optim.Adam([layer(p, name, lr=0.05 * 0.5 ** (3 - i)) for i, name in enumerate(p)]),
    accumulate=2,
)
curve_by_hand(
    'nn_param_group("opt", "a", "fc1.weight", .momentum = 0, .maximize = true);\n'
    '  nn_param_group("opt", "b", "fc2.*", .nesterov = true, .dampening = 0, .weight_decay = 0.1);\n'
    '  nn_sgd("opt", loss, .lr = 0.05, .momentum = 0.9, .dampening = 0.3)',
    lambda p: optim.SGD(
        [
            layer(p, "fc1.weight", momentum=0, maximize=True),
            layer(p, "fc1.bias"),
            layer(p, "fc2", nesterov=True, dampening=0, weight_decay=0.1),
        ],
        0.05,
        0.9,
        0.3,
    ),
)
curve_by_hand(
    'nn_param_group("opt", "a", "fc2.*", .alpha = 0.5, .eps = 0.01, .momentum = 0.5, .centered = true);\n'
    '  nn_rmsprop("opt", loss, .lr = 0.003)',
    lambda p: optim.RMSprop([layer(p, "fc1"), layer(p, "fc2", alpha=0.5, eps=0.01, momentum=0.5, centered=True)], 3e-3),
)
curve_by_hand(
    'nn_adamw("opt", loss, cycle(0.05, -0.04), cycle(0.5, 0.4), cycle(0.999, -0.1), .weight_decay = cycle(0, 1))',
    lambda p: optim.AdamW(p.values()),
    cycle,
)
curve_by_hand(
    'nn_sgd("opt", loss, .lr = 0.1, .momentum = cycle(0.9, -0.9))',
    lambda p: optim.SGD(p.values(), 0.1),
    lambda step, groups, _: groups[0].update(momentum=0.9 - 0.9 * abs(step % 8 - 4) / 4),
)
curve_by_hand(
    'change_settings(); nn_param_group("opt", "head", "fc2.*", .beta1 = 0.8);\n'
    '  nn_adam("opt", loss, .lr = 0.03, .weight_decay = 0)',
    lambda p: optim.Adam([layer(p, "fc1"), layer(p, "fc2", betas=(0.8, 0.999))], 0.03),
    change_settings,
)
curve_by_hand(
    'clip_each(loss); nn_sgd("opt", loss, .lr = 0.2, .momentum = 0.5, .clip_norm = 0.45)',
    lambda p: optim.SGD(p.values(), 0.2, 0.5),
    clip_each,
    clip_norm=0.45,
)
curve_by_hand(
    'nn_set_grad("fc1.weight", nn_mul(nn_grad(loss, nn_read("fc1.weight")), -3));\n'
    '  nn_sgd("opt", loss, .lr = 0.1, .accumulate = 3)',
    lambda p: optim.SGD(p.values(), 0.1),
    lambda _step, _groups, p: p["fc1.weight"].grad.mul_(-3),
    accumulate=3,
)
curve_by_hand(
    'nn_sgd("opt", nn_add(loss, gradient_penalty()), .lr = 0.1)',
    lambda p: optim.SGD(p.values(), 0.1),
    penalty=lambda p: sum(
        gradient.square().sum() / 20
        for gradient in torch.autograd.grad(
            p["fc1.weight"].sin().mean() * p["fc2.weight"].square().sum(),
            (p["fc1.weight"], p["fc2.weight"]),
            create_graph=True,
        )
    ),
)

write("curves.def", curves, __file__)
