"""The passes from lowered graphs to C text."""

from collections.abc import Sequence

from ._graph import Function
from ._helpers import outline
from ._modes import drop_idle_dropout
from ._printer import source_text
from ._sizes import spell_sizes
from ._variables import Variables


def write_source(functions: Sequence[Function], variables: Variables, prefix: str) -> str:
    """The first function declares what no function defines. All are used up."""
    for function in functions:
        drop_idle_dropout(function)
        function.pin()
        spell_sizes(function)
    declarations = variables.declarations([function.nodes for function in functions])
    helpers = outline(functions, prefix)
    functions[0].nodes[:0] = declarations
    return source_text([*helpers, *functions], prefix)
