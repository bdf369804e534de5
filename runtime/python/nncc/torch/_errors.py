"""The converter's exceptions."""

from collections.abc import Iterable


class ConversionError(ValueError):
    """A module cannot be converted, or its conversion differs from PyTorch. `problems` has a line for each cause."""

    def __init__(self, summary: str, problems: Iterable[str] = ()) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n  ".join((f"{summary}:" if self.problems else summary, *self.problems)))


class Unsupported(Exception):
    """One operator has no translation. That matters only if its result is used."""
