"""Merges a network's graphs for training and for evaluation into one that takes `training`."""

import difflib
from collections.abc import Iterator

from ._errors import ConversionError
from ._graph import SAME, Argument, ByMode, Function, Group, Node

BY_MODE = ("training", "dropout_p")  # options that may differ between the two forms of a call


def outline_of(argument: Argument) -> object:
    if isinstance(argument, Group):
        return type(argument), *map(outline_of, argument.items)
    return Node if isinstance(argument, Node) else argument


def likeness(node: Node) -> object:
    """Two nodes that are alike differ at most in their operands."""
    options = [(name, name in BY_MODE or outline_of(value)) for name, value in node.options.items()]
    place = tuple(call.path for call in node.site.calls), node.site.line
    return node.function, place, node.shape, *map(outline_of, node.arguments), *options


def aligned(training: list[Node], evaluation: list[Node]) -> Iterator[tuple[Node | None, Node | None]]:
    matcher = difflib.SequenceMatcher(None, [*map(likeness, training)], [*map(likeness, evaluation)], autojunk=False)
    for tag, start, end, other_start, other_end in matcher.get_opcodes():
        if tag == "equal":
            yield from zip(training[start:end], evaluation[other_start:other_end], strict=True)
        else:
            yield from ((node, None) for node in training[start:end])
            yield from ((None, node) for node in evaluation[other_start:other_end])


def merge(training: Function, evaluation: Function) -> Function:
    """Both functions are used up."""
    if [*training.results] != [*evaluation.results]:
        found = f"{', '.join(training.results)} in training, and {', '.join(evaluation.results)} in evaluation"
        raise ConversionError(f"{training.name} gives {found}; one C function needs the same results in both")
    nodes: list[Node] = []
    twins = dict(zip(evaluation.parameters, training.parameters, strict=True))
    choices: dict[tuple[Node, Node], Node] = {}

    def twin(leaf: Argument) -> Argument:
        return twins.get(leaf, leaf) if isinstance(leaf, Node) else leaf

    def either(first: Argument, second: Argument, user: Node) -> Argument:
        if isinstance(first, Group):
            return type(first)(tuple(either(a, b, user) for a, b in zip(first.items, second.items, strict=True)))
        if first == (second := twin(second)):
            return first
        if not isinstance(first, Node):
            return ByMode((first, second))
        if (first, second) not in choices:
            shape = first.shape if first.shape == second.shape else None
            choices[first, second] = Node(SAME, [ByMode((first, second))], type=first.type, site=user.site, shape=shape)
            nodes.append(choices[first, second])
        return choices[first, second]

    for first, second in aligned(training.nodes, evaluation.nodes):
        if first and second:
            first.arguments = [either(a, b, first) for a, b in zip(first.arguments, second.arguments, strict=True)]
            first.options = {name: either(value, second.options[name], first) for name, value in first.options.items()}
            first.assigns |= second.assigns
            twins[second] = first
        node = first or second
        assert node
        node.mode = None if first and second else node is first
        if node is second:
            node.rewrite(twin)
        nodes.append(node)
    results = {name: either(node, evaluation.results[name], Node(SAME)) for name, node in training.results.items()}
    return Function(training.name, training.parameters, nodes, results, takes_training=True)


def drop_idle_dropout(function: Function) -> None:
    """Until the merge, dropout that does nothing stays, to be matched with dropout that does."""
    replacements: dict[Node, Node] = {}
    for node in function.nodes:
        if node.function == "nn_dropout" and node.options["training"] is False:
            x: Node = node.arguments[1]
            replacements[node] = replacements.get(x, x)
        if node.options.get("dropout_p") == 0:
            del node.options["stream"]
    function.replace(replacements)
    function.prune()
