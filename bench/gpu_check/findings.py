"""What the stages share: the machine under test, and the report, which is on disk at every moment."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TextIO

from commands import Shell

Verdict = Literal["passed", "FAILED", "skipped"]


def source_of(model: str) -> str:
    """A model is named for its source, as in mnist; at 16 bits its precision follows, as in mnist-f16."""
    return model.partition("-")[0]


def is_16_bit(model: str) -> bool:
    return model != source_of(model)


def is_exact(model: str) -> bool:
    """Its sums are free of rounding."""
    return source_of(model) == "exact"


def is_timed(model: str) -> bool:
    """The others are no workloads, or are packed at less than their workload's size."""
    return source_of(model) not in {"cnn", "exact", "gpt", "gru", "resnet", "wgan_gp"}


@dataclass
class Report:
    file: TextIO
    counts: Counter[Verdict] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def say(self, line: str = "") -> None:
        print(line, flush=True)
        print(line, file=self.file, flush=True)

    def heading(self, title: str) -> None:
        self.say(f"\n## {title}\n")

    def add(self, verdict: Verdict, subject: str, detail: str) -> None:
        self.counts[verdict] += 1
        if verdict == "FAILED":
            self.failures.append(subject)
        self.say(f"- {verdict}: {subject}: {detail}")

    def table(self, rows: list[list[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        self.say()
        for name, *numbers in (rows[0], rule, *rows[1:]):
            self.say("| " + " | ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]) + " |")

    def conclude(self, seconds: float) -> None:
        self.heading("Summary")
        if self.failures:
            self.say(f"Failed: {'; '.join(self.failures)}.")
        passed, failed, skipped = self.counts["passed"], self.counts["FAILED"], self.counts["skipped"]
        self.say(f"{passed} passed, {failed} failed, {skipped} skipped, in {seconds:.0f} s.")


@dataclass
class Machine:
    shell: Shell
    report: Report
    models: list[str]
    device: int
    device_name: str

    @property
    def simulated(self) -> bool:
        return self.device_name.startswith("Simulated")

    def comparison(self, model: str) -> list[str]:
        flags = ["--16-bit"] if is_16_bit(model) and not is_exact(model) else []
        return ["libexec/compare-artifacts", f"x86/{model}.so", f"nvptx/{model}.so", str(self.device), *flags]
