"""The converter's form of a network: a list of calls of the model language, in the order in which PyTorch ran them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

TYPES = {
    torch.float32: "NN_F32",
    torch.int32: "NN_I32",
    torch.int64: "NN_I64",
    torch.uint8: "NN_U8",
    torch.bool: "NN_BOOL",
}
MAX_RANK = 8

# What a node is, other than a call. A function such as ".values" takes that member of a struct.
PARAMETER, SAME = "parameter", "same"
INDEX = "\0"  # in a Key: the place of a loop's index

Argument = Any  # a Node, a number, a string, or one of the small classes below


@dataclass(frozen=True)
class ModuleCall:
    identity: str  # differs between calls of one module
    path: str
    kind: str  # the class's name


@dataclass(frozen=True)
class Site:
    """Where in the Python source a node comes from."""

    calls: tuple[ModuleCall, ...] = ()  # from the outside in
    line: str = ""
    operator: str = ""
    target: str = ""  # the variable that the line assigns

    def __str__(self) -> str:
        module = f" in {self.calls[-1].path} ({self.calls[-1].kind})" if self.calls else ""
        return f"{self.operator}{module}{self.line and ', at '}{self.line}"


@dataclass(frozen=True)
class Key:
    """The name of a variable, a layer or a random stream."""

    text: str


class Relative(Key):
    """A key in a helper, from the helper's argument `name` on."""


@dataclass(frozen=True)
class Word:
    """C text that stands as it is."""

    text: str


@dataclass(frozen=True)
class Size:
    """A formula of the sizes that vary."""

    formula: Any


@dataclass(frozen=True, eq=False)
class Table:
    """The data of an nn_constant."""

    name: str
    values: torch.Tensor


@dataclass(frozen=True)
class Group:
    items: tuple[Argument, ...]


class Dims(Group):
    """NN_DIMS(...)"""


class ByMode(Group):
    """The first item in training, and the second otherwise."""


class ByIndex(Group):
    """A number for each iteration of a loop."""


@dataclass(eq=False)
class Node:
    function: "str | Function"
    arguments: list[Argument] = field(default_factory=list)
    options: dict[str, Argument] = field(default_factory=dict)
    defaults: dict[str, Argument] = field(default_factory=dict)  # an option that has this value is left out
    type: str = "nn_tensor"
    site: Site = field(default_factory=Site)
    shape: tuple[Any, ...] | None = None  # formulas, where the node stands for one of PyTorch's tensors
    dtype: torch.dtype | None = None  # likewise
    variables: frozenset[str] = frozenset()  # those that it defines or reads
    assigns: frozenset[str] = frozenset()
    pinned: bool = False  # it keeps its place among the other pinned nodes
    mode: bool | None = None  # it runs only if `training` has this value
    carried: int | None = None  # of a call that is repeated: the argument that takes the last result
    problem: str = ""  # why it cannot be converted
    tainted: bool = False  # it has a problem, or depends on one
    differentiable: bool = False

    def leaves(self) -> Iterator[Argument]:
        return leaves_of([*self.arguments, *self.options.values()])

    def operands(self) -> Iterator["Node"]:
        return (leaf for leaf in self.leaves() if isinstance(leaf, Node))

    def rewrite(self, change: Callable[[Argument], Argument]) -> None:
        """Changes each leaf, in the order of `leaves`."""
        self.arguments = [rewritten(argument, change) for argument in self.arguments]
        self.options = {name: rewritten(value, change) for name, value in self.options.items()}


@dataclass(eq=False)
class Function:
    """A C function. A helper has one result."""

    name: str
    parameters: list[Node]
    nodes: list[Node]
    results: dict[str, Node]
    takes_name: bool = False  # its keys then start at the argument `name`
    takes_training: bool = False

    def uses(self) -> Counter[Node]:
        return Counter([*(operand for node in self.nodes for operand in node.operands()), *self.results.values()])

    def replace(self, replacements: dict[Node, Node]) -> None:
        for node in self.nodes:
            node.rewrite(lambda leaf: replacements.get(leaf, leaf) if isinstance(leaf, Node) else leaf)
        self.results = {name: replacements.get(node, node) for name, node in self.results.items()}

    def prune(self) -> None:
        """Keeps what a result or an assignment needs."""
        live = set(self.results.values())
        for node in reversed(self.nodes):
            if node.assigns or node in live:
                live.update([node, *node.operands()])
        self.nodes = [node for node in self.nodes if node in live]

    def pin(self) -> None:
        """Order matters among the nodes that share a variable which one of them assigns."""
        counts = Counter(key for node in self.nodes for key in node.variables | node.assigns)
        shared = {key for node in self.nodes for key in node.assigns if counts[key] > 1}
        for node in self.nodes:
            node.pinned = not shared.isdisjoint(node.variables | node.assigns)


def leaves_of(arguments: Iterable[Argument]) -> Iterator[Argument]:
    for argument in arguments:
        if isinstance(argument, Group):
            yield from leaves_of(argument.items)
        else:
            yield argument


def rewritten(argument: Argument, change: Callable[[Argument], Argument]) -> Argument:
    if isinstance(argument, Group):
        return type(argument)(tuple(rewritten(item, change) for item in argument.items))
    return change(argument)


def parameter(name: str, c_type: str = "nn_tensor", shape: tuple[Any, ...] | None = None) -> Node:
    return Node(PARAMETER, type=c_type, site=Site(target=name), shape=shape)


def depends_on_mode(node: Node) -> bool:
    def has_choice(argument: Argument) -> bool:
        return isinstance(argument, ByMode) or (isinstance(argument, Group) and any(map(has_choice, argument.items)))

    calls_one = isinstance(node.function, Function) and node.function.takes_training
    return node.mode is not None or calls_one or any(map(has_choice, [*node.arguments, *node.options.values()]))
