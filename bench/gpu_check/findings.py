"""What the stages share: the machine under test, and the report, which is on disk at every moment."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TextIO

from catalog import Artifact, Role
from commands import Shell

Verdict = Literal["passed", "FAILED", "skipped"]
Record = dict[str, Any]
NO_GPU_SPEEDS = "The driver is the simulator: no figure here is a GPU's speed, so there are no ratios and no advice."
MOST_ADVICE = 12  # lines in a stage's summary


def figure(value: float | None) -> str:
    """Three significant digits or more, with no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}" if value else "-"


@dataclass
class Report:
    file: TextIO
    results: TextIO
    counts: Counter[Verdict] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    advice: list[tuple[float, str]] = field(default_factory=list)
    aims: list[list[str]] = field(default_factory=list)

    def say(self, line: str = "") -> None:
        print(line, flush=True)
        print(line, file=self.file, flush=True)

    def keep(self, kind: str, record: Mapping[str, Any]) -> None:
        """A measurement goes to disk when it is made, long before the table that shows it."""
        print(json.dumps({"kind": kind, **record}), file=self.results, flush=True)

    def heading(self, title: str) -> None:
        self.say(f"\n## {title}\n")

    def add(self, verdict: Verdict, subject: str, detail: str) -> None:
        self.counts[verdict] += 1
        if verdict == "FAILED":
            self.failures.append(subject)
        self.say(f"- {verdict}: {subject}: {detail}")

    def table(self, rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
        if len(rows) == 1:
            return
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rule = ["-" * width if k < text_columns else "-" * (width - 1) + ":" for k, width in enumerate(widths)]
        self.say()
        for row in (rows[0], rule, *rows[1:]):
            cells = (
                c.ljust(w) if k < text_columns else c.rjust(w) for k, (c, w) in enumerate(zip(row, widths, strict=True))
            )
            self.say(f"| {' | '.join(cells)} |")
        self.say()

    def advise(self, factor: float, change: str) -> None:
        """`factor` says how far off something is, and orders the advice."""
        self.advice.append((factor, change))

    def aim(self, subject: str, wanted: float, reached: float | None) -> None:
        verdict = "not measured" if reached is None else "met" if reached >= wanted else "missed"
        self.aims.append([subject, f"{wanted:g}x", f"{figure(reached)}x" if reached else "-", verdict])
        self.keep("aim", {"subject": subject, "aim": wanted, "reached": reached})

    def summarize(self, stage: str, simulated: bool) -> None:
        self.heading(f"Summary of {stage}")
        self.table([["Aim on an H100", "Aim", "Reached", ""], *self.aims])
        if simulated:
            self.say(NO_GPU_SPEEDS)
        else:
            self.say("What to change:" if self.advice else "This stage found nothing to change.")
            for _, change in sorted(self.advice, reverse=True)[:MOST_ADVICE]:
                self.say(f"- {change}")
            for factor, change in self.advice:
                self.keep("advice", {"factor": factor, "change": change})
        self.advice, self.aims = [], []

    def conclude(self, seconds: float) -> None:
        self.say()
        if self.failures:
            self.say(f"Failed: {'; '.join(self.failures)}.")
        passed, failed, skipped = self.counts["passed"], self.counts["FAILED"], self.counts["skipped"]
        self.say(f"{passed} passed, {failed} failed, {skipped} skipped, in {seconds:.0f} s.")


@dataclass
class Machine:
    shell: Shell
    report: Report
    artifacts: list[Artifact]
    cost_model: Record
    device: int
    device_name: str
    cublas: str | None  # the library's path
    sanitizer: str | None

    @property
    def simulated(self) -> bool:
        return self.device_name.startswith("Simulated")

    def runnable(self, role: Role) -> list[Artifact]:
        """Says which of that role cannot run here."""
        artifacts = [artifact for artifact in self.artifacts if role in artifact.roles]
        heavy = [a for a in artifacts if a.is_heavy and self.simulated]
        lacking = [
            a for a in artifacts if "cublas" in a.variants and not (self.cublas or self.simulated)
        ]  # it has its own
        for left_out, reason in ((heavy, "too large for the simulator"), (lacking, "cuBLAS is not installed")):
            if left_out:
                self.report.add("skipped", ", ".join(artifact.name for artifact in left_out), reason)
        return [artifact for artifact in artifacts if artifact not in heavy + lacking]

    def ratio(self, theirs: float | None, ours: float | None) -> float | None:
        """How many times as fast ours is."""
        return theirs / ours if theirs and ours and not self.simulated else None

    def time(self, value: float | None) -> str:
        """For a table."""
        return "ran" if value is not None and self.simulated else figure(value)


def times(ratio: float | None) -> str:
    return f"{figure(ratio)}x" if ratio else "-"
