"""A torch.optim object as calls of the model language, and its moments as variables."""

import warnings
from collections.abc import Iterator
from typing import Any

import torch

from ._errors import ConversionError
from ._spelling import identifier, number, string, unused
from ._variables import Variable, Variables

NAME = "opt"
ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
DEFAULTS: dict[str, dict[str, float]] = {
    "nn_sgd": {"momentum": 0, "dampening": 0, "nesterov": False},
    "nn_adam": ADAM,
    "nn_adamw": ADAM | {"weight_decay": 0.01},
    "nn_rmsprop": {"alpha": 0.99, "eps": 1e-8, "momentum": 0, "centered": False},
}
FUNCTIONS = {
    torch.optim.SGD: "nn_sgd",
    torch.optim.Adam: "nn_adam",
    torch.optim.AdamW: "nn_adamw",
    torch.optim.RMSprop: "nn_rmsprop",
}


def options_text(settings: dict[str, float], inherited: dict[str, float]) -> str:
    return "".join(f", .{name} = {number(v)}" for name, v in settings.items() if name == "lr" or v != inherited[name])


class Optimizer:
    def __init__(self, optimizer: torch.optim.Optimizer, variables: Variables) -> None:
        if type(optimizer) not in FUNCTIONS:
            raise ConversionError(
                f"the optimizer is {type(optimizer).__name__}, and must be SGD, Adam, AdamW or RMSprop"
            )
        if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
            raise ConversionError("the optimizer has a hook on its step, which cannot be converted")
        if any("initial_lr" in group for group in optimizer.param_groups):
            rates = ", ".join(f"{float(group['lr']):g}" for group in optimizer.param_groups)
            warnings.warn(f"a scheduler is not converted; the rate stays at {rates} until you set it", stacklevel=5)
        self._optimizer, self._variables = optimizer, variables
        groups = [(group, self._members(group)) for group in optimizer.param_groups]
        self._groups = [
            (str(group.get("name", f"group{k}")), group, own) for k, (group, own) in enumerate(groups) if own
        ]
        if not self._groups:
            raise ConversionError("none of the optimizer's parameters requires a gradient")
        decoupled = {group.get("decoupled_weight_decay") for _, group, _ in self._groups if group["weight_decay"]}
        if len(decoupled) > 1:
            raise ConversionError("some of the optimizer's groups decouple their weight decay, and some do not")
        self._function = FUNCTIONS[type(optimizer)]
        if isinstance(optimizer, torch.optim.Adam) and decoupled - {None}:
            self._function = "nn_adamw" if True in decoupled else "nn_adam"
        self._defaults = {"weight_decay": 0, "maximize": False} | DEFAULTS[self._function]

    def _members(self, group: dict[str, Any]) -> list[Variable]:
        found = [self._variables.find(tensor) for tensor in group["params"]]
        if not all(variable and variable.is_parameter for variable in found):
            raise ConversionError("the optimizer has a tensor that is no parameter of the module, or of a loss module")
        return [variable for variable in found if variable and variable.trains]

    def _settings(self, group: dict[str, Any]) -> dict[str, float]:
        given = group | dict(zip(("beta1", "beta2"), group.get("betas", ()), strict=False))
        kinds = {"lr": 0.0} | self._defaults
        return {
            name: bool(given[name]) if isinstance(kind, bool) else float(given[name]) for name, kind in kinds.items()
        }

    def _glob(self, members: list[Variable]) -> str:
        return string(",".join(self._variables.glob_terms({variable.key: None for variable in members})))

    def statements(self, loss: str) -> Iterator[str]:
        """The first group's settings are the optimizer's own."""
        first = self._settings(self._groups[0][1])
        names: list[str] = []
        for name, group, members in self._groups[1:]:
            names.append(unused(identifier(name, "group"), names))
            options = options_text(self._settings(group), first)
            yield f'nn_param_group("{NAME}", "{names[-1]}", {self._glob(members)}{options});'
        members = [variable for *_, own in self._groups for variable in own]
        is_all = len(members) == sum(variable.trains for variable in self._variables)
        chosen = "" if is_all else f", .params = {self._glob(members)}"
        yield f'{self._function}("{NAME}", {loss}{options_text(first, self._defaults)}{chosen});'

    def state(self) -> dict[str, torch.Tensor]:
        """Empty before the first step. PyTorch's SGD counts none, but its buffers show that there was one."""
        moments: dict[str, torch.Tensor] = {}
        steps: set[int] = set()
        for variable in (variable for *_, own in self._groups for variable in own):
            entries = self._optimizer.state.get(variable.tensor, {})
            own = {
                f"{NAME}.{variable.key}.{kind}": t for kind, t in entries.items() if kind != "step" and t is not None
            }
            moments |= own
            steps |= {int(entries.get("step", 1))} if own else set()
        if len(steps) > 1:
            raise ConversionError(
                f"the optimizer's parameters have taken {sorted(steps)} steps, and nncc keeps one count"
            )
        return moments | {f"{NAME}.step": torch.tensor(step) for step in steps}
