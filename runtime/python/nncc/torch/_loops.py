"""Rolls a run of calls, such as those of blocks.0 to blocks.11, into one call that is repeated."""

import re
from collections import Counter
from collections.abc import Sequence

from ._graph import INDEX, Argument, ByIndex, Function, Key, Node

LEAST_WITH_TABLES = 3  # iterations that make up for an array of the numbers that differ


def counted(first: Key, second: Key) -> tuple[Key, int] | None:
    """If the second name is the first with one number raised by 1: their pattern, and that number."""
    for number in re.finditer(r"[1-9]\d*|0(?!\d)", first.text):
        pattern = first.text[: number.start()] + INDEX + first.text[number.end() :]
        if pattern.replace(INDEX, str(int(number[0]) + 1)) == second.text:
            return Key(pattern), int(number[0])
    return None


def carried_place(last: Node, node: Node, uses: Counter[Node]) -> int | None:
    """The argument by which a call takes the one before it, if it can be the next iteration."""
    if node.function is not last.function or uses[last] != 1:
        return None
    if {last.mode, node.mode, last.carried, node.carried} != {None}:
        return None
    differing = [
        place
        for place, (a, b) in enumerate(zip(last.arguments, node.arguments, strict=True))
        if place > 0 and a != b and not (isinstance(a, int | float) and isinstance(b, int | float))
    ]
    return differing[0] if len(differing) == 1 and node.arguments[differing[0]] is last else None


def run_from(nodes: Sequence[Node], start: int, uses: Counter[Node]) -> tuple[int, Node]:
    """How many nodes the run has, and the one that takes their place."""
    first, function = nodes[start], nodes[start].function
    if not isinstance(function, Function) or not function.takes_name or start + 1 == len(nodes):
        return 1, first
    place = carried_place(first, nodes[start + 1], uses)
    if place is None or not (names := counted(first.arguments[0], nodes[start + 1].arguments[0])):
        return 1, first
    (pattern, lowest), run = names, [first]
    for node in nodes[start + 1 :]:
        name = Key(pattern.text.replace(INDEX, str(lowest + len(run))))
        if carried_place(run[-1], node, uses) != place or node.arguments[0] != name:
            break
        run.append(node)
    columns: list[tuple[Argument, ...]] = [*zip(*(node.arguments for node in run), strict=True)]
    columns[0], columns[place] = (pattern,), (first.arguments[place],)
    arguments = [column[0] if len(set(column)) == 1 else ByIndex(column) for column in columns]
    if len(run) < LEAST_WITH_TABLES and any(isinstance(argument, ByIndex) for argument in arguments):
        return 1, first
    loop = run[-1]  # later nodes refer to this one
    loop.arguments, loop.options, loop.carried = arguments, {"first": lowest, "end": lowest + len(run)}, place
    loop.pinned = any(node.pinned for node in run)
    return len(run), loop


def roll_loops(nodes: Sequence[Node], uses: Counter[Node]) -> list[Node]:
    rolled, start = [], 0
    while start < len(nodes):
        length, node = run_from(nodes, start, uses)
        rolled.append(node)
        start += length
    return rolled
