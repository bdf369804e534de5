"""Runs nncc on generated source."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .._installation import find_compiler
from ._errors import ConversionError


def build(source: Path, artifact: Path, flags: Sequence[str] = ()) -> None:
    """The source is temporary, so a message quotes the line that it names."""
    command = [str(find_compiler()), *flags, "-o", str(artifact), str(source)]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    if result.returncode != 0:
        lines = source.read_text().splitlines()

        def quoted(match: re.Match[str]) -> str:
            return f"{match[2]}, in `{lines[int(match[1]) - 1].strip()}`"

        message = re.sub(rf"\S*{re.escape(source.name)}:(\d+):(?:\d+:)? error: (.*)", quoted, result.stderr)
        raise ConversionError("nncc refused the converted network", message.splitlines())


def function_text(name: str, statements: Sequence[str]) -> str:
    return "\n".join([f"\nNN_FUNCTION({name}) {{", *(f"  {statement}" for statement in statements), "}\n"])
