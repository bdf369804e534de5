"""The passes from lowered graphs to C text."""

from collections.abc import Sequence

from ._graph import Function
from ._helpers import outline
from ._modes import drop_idle_dropout
from ._ports import Port
from ._printer import source_text
from ._sizes import lower_bounds, spell_sizes
from ._variables import Variables


def write_source(functions: Sequence[Function], variables: Variables, prefix: str, ports: Sequence[Port]) -> str:
    """The first function declares what no function defines. All are used up."""
    for function in functions:
        drop_idle_dropout(function)
        function.pin()
        spell_sizes(function)
    declarations = variables.declarations([function.nodes for function in functions])
    helpers = outline(functions, prefix)
    functions[0].nodes[:0] = declarations
    for function in functions:
        function.nodes[:0] = lower_bounds(function, ports)
    return source_text([*helpers, *functions], prefix)
