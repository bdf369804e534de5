"""Prints the converter's functions as C: nested expressions where they fit, and few variables, named as in Python."""

import functools
import itertools
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from . import _spelling as c
from ._graph import (
    INDEX,
    SAME,
    Argument,
    ByIndex,
    ByMode,
    Dims,
    Function,
    Key,
    Node,
    Relative,
    Table,
    Word,
    depends_on_mode,
)

LONGEST_EXPRESSION = 104
LONGEST_IN_CHOICE = 180  # it would need a block of its own
C_TYPES = {
    torch.float32: "float",
    torch.int32: "int32_t",
    torch.int64: "int64_t",
    torch.uint8: "uint8_t",
    torch.bool: "bool",
}
Names = Callable[[Node | Table], str]


def key_text(key: Key) -> str:
    values = ["name"] * isinstance(key, Relative) + ["i"] * (INDEX in key.text)
    if not values or not key.text:
        return values[0] if values else c.string(key.text)
    pattern = "%s" * isinstance(key, Relative) + key.text.replace("%", "%%").replace(INDEX, "%d")
    return f"nn_name({c.string(pattern)}, {', '.join(values)})"


def argument_text(argument: Argument, node: Node, names: Names) -> str:
    items = [argument_text(item, node, names) for item in getattr(argument, "items", ())]
    match argument:
        case Node() | Table():
            return names(argument)
        case Key():
            return key_text(argument)
        case Word():
            return argument.text
        case Dims():
            return f"NN_DIMS({', '.join(items)})"
        case ByMode():
            return "training" if items == ["true", "false"] else f"training ? {items[0]} : {items[1]}"
        case ByIndex():
            is_whole = all(
                isinstance(item, int) or getattr(item, "type", "double") != "double" for item in argument.items
            )
            offset = f" - {argument_text(node.options['first'], node, names)}" * (node.options["first"] != 0)
            return f"(const {'int64_t' if is_whole else 'double'}[]){{{', '.join(items)}}}[i{offset}]"
        case str():
            return c.string(argument)
    return c.number(argument)


def call_text(node: Node, names: Names) -> str:
    arguments = [argument_text(argument, node, names) for argument in node.arguments]
    if isinstance(node.function, Function):
        return f"{node.function.name}({', '.join([*arguments, *['training'] * node.function.takes_training])})"
    if node.function == SAME or node.function.startswith("."):
        return arguments[0] + node.function.removeprefix(SAME)
    for name, value in node.options.items():
        if name not in node.defaults or value != node.defaults[name]:
            arguments.append(f".{name} = {argument_text(value, node, names)}")
    return f"{node.function}({', '.join(arguments)})"


def text_or_stand_in(texts: dict[Node, str], operand: Node | Table) -> str:
    return operand.name if isinstance(operand, Table) else texts.get(operand, operand.site.target or "x")


def choose_inlined(function: Function) -> set[Node]:
    """The nodes that are written inside their only user."""
    uses, own = function.uses(), set(function.nodes)
    texts: dict[Node | Table, str] = {}  # of the inlined nodes, with a stand-in for each name

    def can_inline(operand: Node, user: Node) -> bool:
        is_chosen = user.function == SAME and operand.mode is not None and operand.function != SAME
        is_plain = operand in own and uses[operand] == 1 and not operand.pinned and operand.carried is None
        return is_plain and user.carried is None and (operand.mode == user.mode or is_chosen)

    inlined: set[Node] = set()
    for node in function.nodes:
        operands = [operand for operand in node.operands() if can_inline(operand, node)]
        operands = [o for o in operands if not (o.function == SAME and str(node.function)[0] == ".")]
        operands.sort(key=lambda operand: (operand.function not in ("nn_zeros", "nn_dim_of"), len(texts[operand])))
        limit = (
            LONGEST_EXPRESSION - len(node.site.target)
            if node.mode is None and node.function != SAME
            else LONGEST_IN_CHOICE
        )
        while True:
            texts[node] = call_text(node, functools.partial(text_or_stand_in, {o: texts[o] for o in operands}))
            if len(texts[node]) <= limit or not operands or operands[-1].function in ("nn_zeros", "nn_dim_of"):
                break
            operands.pop()
        inlined.update(operands)
    return inlined


class Body:
    """The statements of one function. A name is used again once its value is dead."""

    def __init__(self, function: Function, tables: dict[Table, str], taken: Sequence[str]) -> None:
        self._function, self._tables, self._taken = function, tables, {*taken, *tables.values()}
        self._inlined = choose_inlined(function)
        self._statements = [node for node in function.nodes if node not in self._inlined]
        self._last_use = {node: k for k, user in enumerate(self._statements) for node in self._reads(user)}
        self._returned = self._statement_returned()
        self._last_use |= dict.fromkeys(function.results.values(), len(self._statements))
        self._holders: dict[str, Node] = {}
        self.names: dict[Node, str] = {}
        for node in function.parameters:
            self._give(node, c.unused(c.identifier(node.site.target), self._taken | self._holders.keys()))

    def _reads(self, node: Node) -> Iterator[Node]:
        for operand in node.operands():
            yield from self._reads(operand) if operand in self._inlined else [operand]

    def _statement_returned(self) -> Node | None:
        last = self._statements[-1] if self._statements else None
        return last if last and [*self._function.results.values()] == [last] and last.carried is None else None

    def _give(self, node: Node, name: str) -> None:
        self.names[node], self._holders[name] = name, node

    def _text(self, node: Node | Table) -> str:
        if isinstance(node, Table):
            return self._tables[node]
        return call_text(node, self._text) if node in self._inlined else self.names[node]

    def _name(self, node: Node, place: int) -> tuple[str, bool]:
        """The variable for a statement, and whether it is new."""

        def is_free(name: str) -> bool:
            holder = self._holders[name]
            if node.carried is not None and holder is not node.arguments[node.carried] and holder in node.operands():
                return False  # each iteration reads it
            return holder.type == node.type and node.mode is None and self._last_use.get(holder, -1) <= place

        dying = [self.names[operand] for operand in self._reads(node) if is_free(self.names[operand])]
        if node.carried is not None:
            dying = [name for name in dying if self._holders[name] is node.arguments[node.carried]]
        else:  # a name such as `mask` or `tokens` would mislead
            dying = [name for name in dying if name == "x" or self._holders[name].shape == node.shape]
        results = {result: name for name, result in self._function.results.items() if len(self._function.results) > 1}
        wanted = results.get(node, node.site.target) if node.carried is None else ""
        if node.function in ("nn_param", "nn_state"):
            wanted = node.arguments[0].text.rpartition(".")[2]
        wanted = c.identifier(wanted, "value") if wanted else dying[0] if dying else "y"
        for name in c.numbered(wanted):
            if name in self._holders and is_free(name):
                return name, False
            if name != wanted and dying and node not in results:
                return dying[0], False
            if name not in self._holders and name not in self._taken:
                return name, True
        raise AssertionError

    def _loop(self, node: Node, name: str, declaration: str) -> Iterator[str]:
        assert node.carried is not None
        first, end = (argument_text(node.options[bound], node, self._text) for bound in ("first", "end"))
        start = node.arguments[node.carried]
        if self._text(start) != name:
            yield f"{declaration}{name} = {self._text(start)};"
        yield f"for (int i = {first}; i < {end}; i++)"
        yield f"  {name} = {call_text(node, lambda operand: name if operand is start else self._text(operand))};"

    def _statement(self, node: Node, place: int, declarations: list[str]) -> list[str]:
        if node is self._returned:
            return [f"return {call_text(node, self._text)};"]
        if node not in self._last_use and node.carried is None:
            return [f"{call_text(node, self._text)};"]
        name, is_new = self._name(node, place)
        declaration = f"{node.type} " * is_new
        if node.mode is not None:
            declarations.append(f"{declaration}{name} = {{0}};")
            declaration = ""
        if node.carried is None:
            lines = [f"{declaration}{name} = {call_text(node, self._text)};"]
        else:
            lines = [*self._loop(node, name, declaration)]
        self._give(node, name)
        return lines

    def lines(self) -> Iterator[str]:
        function = self._function
        yield from (f"(void){self.names[node]};" for node in function.parameters if node not in self._last_use)
        for mode, run in itertools.groupby(enumerate(self._statements), lambda pair: pair[1].mode):
            declarations: list[str] = []
            lines = [line for place, node in run for line in self._statement(node, place, declarations)]
            if mode is not None:
                lines = [f"if ({'!' * (not mode)}training) {{", *(f"  {line}" for line in lines), "}"]
            yield from declarations + lines
        if not self._returned:
            results = ", ".join(self.names[node] for node in function.results.values())
            yield (
                f"return {results};"
                if len(function.results) == 1
                else f"return ({result_type(function)}){{{results}}};"
            )


def result_type(function: Function) -> str:
    return "nn_tensor" if len(function.results) == 1 else f"{function.name}_outputs"


def function_text(function: Function, tables: dict[Table, str], taken: Sequence[str]) -> str:
    body, lines = Body(function, tables, taken), []
    parameters = [f"{node.type} {body.names[node]}" for node in function.parameters]
    parameters = ["const char *name"] * function.takes_name + parameters + ["bool training"] * function.takes_training
    if len(function.results) > 1:
        lines += ["typedef struct {", f"  nn_tensor {', '.join(function.results)};", f"}} {result_type(function)};", ""]
    lines.append(f"static inline {result_type(function)} {function.name}({', '.join(parameters) or 'void'}) {{")
    if function.takes_training and not any(map(depends_on_mode, function.nodes)):
        lines.append("  (void)training;")
    return "\n".join(map(c.wrapped, [*lines, *(f"  {line}" for line in body.lines()), "}"]))


def table_text(table: Table, name: str) -> str:
    is_float = table.values.is_floating_point()
    texts = [float_text(value) if is_float else c.number(int(value)) for value in table.values.numpy()]
    start = f"static const {C_TYPES[table.values.dtype]} {name}[] = {{"
    return textwrap.fill(f"{start}{', '.join(texts)}}};", c.WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def float_text(value: Any) -> str:
    """NumPy prints the fewest digits that give the same float."""
    return f"{value!s}f" if math.isfinite(value) else c.number(float(value))


def source_text(functions: Sequence[Function], prefix: str) -> str:
    taken = [function.name for function in functions]
    tables: dict[Table, str] = {}
    for leaf in (leaf for function in functions for node in function.nodes for leaf in node.leaves()):
        if isinstance(leaf, Table) and leaf not in tables:
            name = f"{prefix}_{c.identifier(leaf.name.rpartition('.')[2], 'table')}"
            tables[leaf] = c.unused(name, [*taken, *tables.values()])
    parts = ["#include <float.h>\n#include <math.h>\n#include <nncc/model.h>"]
    parts += [table_text(table, name) for table, name in tables.items()]
    return "\n\n".join(parts + [function_text(function, tables, taken) for function in functions]) + "\n"
