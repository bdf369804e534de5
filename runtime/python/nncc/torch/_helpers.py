"""Outlines calls of modules as C helpers. Calls that differ only in their names and numbers share one."""

import copy
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ._graph import (
    Argument,
    Function,
    Key,
    ModuleCall,
    Node,
    Relative,
    Site,
    depends_on_mode,
    leaves_of,
    parameter,
    rewritten,
)
from ._loops import roll_loops
from ._spelling import identifier, unused

LEAST_CALLS = 3  # fewer read better where they are used
WEIGHTLESS = ("nn_zeros", "nn_param", "nn_state", "nn_dim_of", ".output", ".values")  # not counted among those
ROLES = {
    "nn_linear": ("", "", "features"),
    "nn_conv": ("", "", "channels", "kernel"),
    "nn_embedding": ("", "", "count", "width"),
    "nn_dropout": ("", "", "p"),
    "nn_group_norm": ("", "", "groups"),
}


@dataclass
class Instance:
    """One call of a module, which can become a call of a helper."""

    call: ModuleCall
    nodes: list[Node]
    result: Node
    inputs: list[Node]

    def relative(self, leaf: Argument) -> Argument:
        if type(leaf) is Key and f"{leaf.text}.".startswith(f"{self.call.path}."):
            return Relative(leaf.text.removeprefix(self.call.path))
        return leaf

    def mode_of(self, node: Node) -> bool | None:
        return node.mode if self.result.mode is None else None

    def form(self) -> object:
        """Everything but the numbers."""
        places = {node: place for place, node in enumerate([*self.inputs, *self.nodes])}

        def blank(leaf: Argument) -> object:
            if is_number(leaf):
                return bool if isinstance(leaf, bool) else float
            return places[leaf] if isinstance(leaf, Node) else self.relative(leaf)

        def form_of(node: Node) -> object:
            arguments = [rewritten(argument, blank) for argument in [*node.arguments, *node.options.values()]]
            return node.function, node.type, self.mode_of(node), node.pinned, node.carried, *node.options, *arguments

        return self.call.kind, places[self.result], *(node.type for node in self.inputs), *map(form_of, self.nodes)

    def numbers(self) -> Iterator[Argument]:
        return (leaf for node in self.nodes for leaf in node.leaves() if is_number(leaf))


def is_number(leaf: Argument) -> bool:
    return isinstance(leaf, int | float)


def roles(node: Node) -> Iterator[str]:
    """A name for each number among the node's arguments."""
    if isinstance(node.function, Function):
        names = ["", *(p.site.target for p in node.function.parameters)][not node.function.takes_name :]
    else:
        names = [*next((names for prefix, names in ROLES.items() if node.function.startswith(prefix)), ())]
    named = [*zip(itertools.chain(names, itertools.repeat("")), node.arguments, strict=False), *node.options.items()]
    for name, argument in named:
        for leaf in filter(is_number, leaves_of([argument])):
            yield {"end": "count"}.get(name, name) or ("size" if isinstance(leaf, int) else "factor")


def instance_of(call: ModuleCall, nodes: list[Node], uses: Counter[Node]) -> Instance | None:
    inside = Counter(operand for node in nodes for operand in node.operands())
    results = [node for node in nodes if uses[node] > inside[node]]
    if len(results) != 1 or results[0].type != "nn_tensor":
        return None
    if results[0].mode is not None and any(node.mode != results[0].mode for node in nodes):
        return None
    own = set(nodes)
    inputs = [operand for operand in inside if operand not in own]
    if results[0].mode is None and any(operand.mode is not None for operand in inputs):
        return None
    return Instance(call, nodes, results[0], inputs)


def is_worthwhile(instances: Sequence[Instance]) -> bool:
    first = instances[0]
    calls = sum(node.function not in WEIGHTLESS for node in first.nodes)
    if len(instances) == 1:
        return calls >= LEAST_CALLS and first.call.kind != "Sequential"
    return calls >= LEAST_CALLS or len(first.nodes) > LEAST_CALLS or (calls > 1 and first.call.kind != "Sequential")


def c_type_of(column: Sequence[Argument]) -> str:
    if all(isinstance(number, bool) for number in column):
        return "bool"
    if all(isinstance(number, int) for number in column):
        return "int" if max(map(abs, column)) < 2**31 else "int64_t"
    return "double"


def make_helper(name: str, instances: Sequence[Instance]) -> Function:
    """Builds the helper from the first instance, and turns each instance's result into a call of it."""
    first = instances[0]
    columns = [*zip(*(instance.numbers() for instance in instances), strict=True)]
    varying: dict[tuple[Argument, ...], Node] = {}
    for column, role in zip(columns, (role for node in first.nodes for role in roles(node)), strict=True):
        if len(set(map(repr, column))) > 1 and (c_type_of(column), *column) not in varying:
            varying[c_type_of(column), *column] = parameter(role, c_type_of(column))
    parameters = {node: parameter(node.site.target if k else "x", node.type) for k, node in enumerate(first.inputs)}
    copies, numbers = parameters | {node: copy.copy(node) for node in first.nodes}, iter(columns)

    def in_helper(leaf: Argument) -> Argument:
        if is_number(leaf):
            column = next(numbers)
            return varying.get((c_type_of(column), *column), leaf)
        return copies[leaf] if isinstance(leaf, Node) else first.relative(leaf)

    nodes = [copies[node] for node in first.nodes]
    for node in nodes:
        node.rewrite(in_helper)
        node.mode = first.mode_of(node)
    helper = Function(name, [*parameters.values(), *varying.values()], nodes, {"": copies[first.result]})
    helper.takes_name = any(isinstance(leaf, Relative) for node in nodes for leaf in node.leaves())
    helper.takes_training = any(map(depends_on_mode, nodes))
    for k, instance in enumerate(instances, 1):
        call, names = instance.result, [Key(instance.call.path)] * helper.takes_name
        call.pinned = any(node.pinned for node in instance.nodes)
        call.function, call.options, call.defaults, call.carried = helper, {}, {}, None
        call.arguments = [*names, *instance.inputs, *(column[k] for column in varying)]
        call.site = Site(call.site.calls[: call.site.calls.index(instance.call)])
    return helper


def name_for(instances: Sequence[Instance], prefix: str) -> str:
    """After the class, or for a Sequential after the attribute."""
    name = instances[0].call.kind
    if name == "Sequential":
        attributes = {re.sub(r"[\d._]+$", "", instance.call.path).rpartition(".")[2] for instance in instances}
        name = attributes.pop() if len(attributes) == 1 else "layers"
    return f"{prefix}_{identifier(name, 'block').removeprefix(f'{prefix}_')}"


def outline(functions: Sequence[Function], prefix: str) -> list[Function]:
    """The helpers, each after those that it calls. Modules are taken from the innermost outward."""
    heights: dict[tuple[Function, ModuleCall], int] = defaultdict(int)
    for function in functions:
        for calls in {node.site.calls for node in function.nodes}:
            for height, call in enumerate(reversed(calls)):
                heights[function, call] = max(heights[function, call], height)
    helpers: dict[str, Function] = {}
    for height in range(max(heights.values(), default=-1) + 1):
        alike: dict[object, list[Instance]] = defaultdict(list)
        for function in functions:
            chosen = {call for (owner, call), own in heights.items() if owner is function and own == height}
            uses, runs = function.uses(), []
            for is_chosen, nodes in itertools.groupby(function.nodes, lambda n: chosen.intersection(n.site.calls)):  # noqa: B023
                run = [*nodes]
                runs.append(roll_loops(run, uses) if is_chosen else run)
            function.nodes = [node for run in runs for node in run]
            uses = function.uses()
            for run in runs:
                for call in chosen.intersection(run[0].site.calls):
                    if instance := instance_of(call, run, uses):
                        alike[instance.form()].append(instance)
        absorbed: set[Node] = set()
        for instances in filter(is_worthwhile, alike.values()):
            name = unused(
                name_for(instances, prefix), [*helpers, *(function.name for function in functions), f"{prefix}_outputs"]
            )
            helpers[name] = make_helper(name, instances)
            absorbed.update(node for instance in instances for node in instance.nodes if node is not instance.result)
        for function in functions:
            function.nodes = [node for node in function.nodes if node not in absorbed]
    for function in functions:
        function.nodes = roll_loops(function.nodes, function.uses())
    return [*helpers.values()]
