"""Times the workloads in f32, bf16 and f16, in alternation on the same cores, and prints two Markdown tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from contenders import BenchError, Nncc
from method import Setup, artifact_folder, compile_model, figure, pin, print_conditions, print_markdown, race

HALVES = ["bf16", "f16"]
PRECISIONS = ["f32", *HALVES]


@dataclass
class Result:
    ms: float
    loss: float
    skipped_steps: int
    scratch_bytes: int


Row = dict[str, Result]  # by precision


def scratch_of_train_step(report: str) -> int:
    found = re.search(r"^function train_step:.*?scratch (\d+) bytes", report, re.MULTILINE | re.DOTALL)
    if not found:
        raise BenchError("nncc -report did not give the scratch of train_step")
    return int(found[1])


def measure(workload: str, contenders: Sequence[Nncc], setup: Setup) -> Row:
    reports = [compile_model(setup, workload, c.artifacts, f"-precision={c.name}", "-report")[1] for c in contenders]
    row = {}
    for contender, report, ms in zip(contenders, reports, race(workload, contenders, setup.rounds), strict=True):
        record = contender.records[workload][-1]
        skipped = int(record.get("skipped_steps", 0))
        row[contender.name] = Result(ms, record["last_loss"], skipped, scratch_of_train_step(report))
    return row


def print_speeds(rows: dict[str, Row]) -> None:
    speeds = {workload: [row["f32"].ms / row[half].ms for half in HALVES] for workload, row in rows.items()}
    table = [["Workload", *(f"{name}, ms" for name in PRECISIONS), *(f"{half} over f32" for half in HALVES)]]
    for workload, row in rows.items():
        times = (figure(result.ms) for result in row.values())
        table.append([f"`{workload}`", *times, *(f"{speed:.2f}x" for speed in speeds[workload])])
    means = map(geometric_mean, zip(*speeds.values(), strict=True))
    table.append(["Geometric mean", *("" for _ in PRECISIONS), *(f"{mean:.2f}x" for mean in means)])
    print_markdown(table)


def print_losses_and_scratch(rows: dict[str, Row]) -> None:
    headings = [f"{name} loss" for name in PRECISIONS] + [f"{half} skips" for half in HALVES]
    table = [["Workload", *headings, *(f"{name} scratch" for name in PRECISIONS)]]
    for workload, row in rows.items():
        losses = (f"{result.loss:.4g}" for result in row.values())
        skips = (str(row[half].skipped_steps) for half in HALVES)
        table.append([f"`{workload}`", *losses, *skips, *(f"{result.scratch_bytes:,}" for result in row.values())])
    print_markdown(table)


def compare_precisions(workloads: Sequence[str], setup: Setup) -> None:
    pin(setup)
    with artifact_folder() as folder:
        contenders = [Nncc(precision, setup.programs, folder / precision, setup.threads) for precision in PRECISIONS]
        for contender in contenders:
            contender.artifacts.mkdir()
        rows = {workload: measure(workload, contenders, setup) for workload in workloads}
    print_speeds(rows)
    print_losses_and_scratch(rows)
    code = (f"{contender.name} for {contender.records[workloads[0]][-1]['processor']}" for contender in contenders)
    print_conditions(setup, *code)
