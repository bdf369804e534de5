"""How names and numbers are written in C."""

import math
import re
from collections.abc import Container, Iterator
from itertools import count

KEYWORDS = """alignas alignof and asm auto bool break case catch char class compl concept const continue default delete
do double else enum errno explicit export extern false float for friend goto if inline int linux long main mutable
namespace new not operator or private protected public register requires restrict return short signed sizeof static
struct switch template this throw true try typedef typeid typename typeof union unix unsigned using virtual void
volatile while xor"""
RESERVED = frozenset([*KEYWORDS.split(), "i", "model", "name", "rows", "training"])
FLT_MAX = (2 - 2**-23) * 2**127
WIDTH = 120


def identifier(text: str, otherwise: str = "x") -> str:
    """`BasicBlock` gives basic_block, and `GPT2MLP` gpt2_mlp."""
    text = re.sub(r"(?<=[a-z0-9])(?=[A-Z][A-Za-z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", text).lower()
    text = re.sub(r"[^a-z0-9]+", "_", text).strip("_") or otherwise
    return f"{otherwise}_{text}" if text in RESERVED or re.match(r"\d|nn_|nncc_|.*_t$", text) else text


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}{'_' * name[-1].isdigit()}{k}" for k in count(2))


def unused(name: str, taken: Container[str]) -> str:
    return next(candidate for candidate in numbered(name) if candidate not in taken)


def string(text: str) -> str:
    """Octal escapes also keep `??` from being read as a trigraph."""
    plain = (chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


def number(value: float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return {2**63 - 1: "INT64_MAX", -(2**63): "INT64_MIN"}.get(value, str(value))
    if math.isnan(value):
        return "NAN"
    word = {math.inf: "INFINITY", FLT_MAX: "FLT_MAX"}.get(abs(value))
    return "-" * (value < 0) + word if word else re.sub(r"e([-+])0", r"e\1", repr(value))


def wrapped(line: str) -> str:
    """Breaks a long line after commas, as far out in its parentheses as will do."""
    indent, lines = " " * (len(line) - len(line.lstrip()) + 4), []
    while len(line) > WIDTH:
        depth, breaks = 0, []
        for token in re.finditer(r'"[^"]*"|, |[(){}]', line):
            depth += (token[0] in "({") - (token[0] in ")}")
            if token[0] == ", ":
                breaks.append((token.start() >= WIDTH, token.start() < WIDTH // 2, depth, token.end()))
        if not breaks:
            break
        end = min(breaks, key=lambda b: (True, b[3]) if b[0] else (False, b[1], b[2], -b[3]))[3]
        lines.append(line[: end - 1])
        line = indent + line[end:]
    return "\n".join([*lines, line])
