"""Times nncc's artifacts, through nncc-bench."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from catalog import DEEP, Artifact
from commands import Deadline, Outcome
from findings import Machine, Record, figure

CALL_RUNS = 10  # of 10 ms each: enough for an idle GPU to raise its clock
COSTLIEST = 12  # the rows of a profile that the report shows


def read_records(machine: Machine, subject: str, outcome: Outcome) -> list[Record]:
    if outcome.status != 0:
        machine.report.add("skipped" if outcome.status is None else "FAILED", subject, outcome.trouble)
        return []
    records: list[Record] = json.loads(outcome.out)
    for record in records:
        machine.report.keep("nncc", {"subject": subject, **record})
    return records


def bench(machine: Machine, deadline: Deadline, subject: str, *arguments: str) -> list[Record]:
    """Empty after a failure, which it reports."""
    return read_records(machine, subject, machine.shell.run(deadline, "bin/nncc-bench", "--json", *arguments))


def assemble(machine: Machine, artifacts: Sequence[Artifact]) -> list[Callable[[Deadline], Outcome]]:
    """Jobs that load the artifacts. The driver assembles PTX on one core, and later loads find it in its cache."""

    def load(artifact: Artifact, deadline: Deadline) -> Outcome:
        flags = f"--device={machine.device}", "--functions", "--runs=1", "--batch-size=1"
        only = ["--only=train_step"] if artifact.model not in ("attention", "products") else []
        return machine.shell.run(deadline, "bin/nncc-bench", *flags, *only, artifact.path)

    return [] if machine.simulated else [partial(load, artifact) for artifact in artifacts]


def run_flags(machine: Machine, artifact: Artifact) -> list[str]:
    """The simulator would take many minutes over whole runs."""
    flags = ["--data", machine.shell.variables["FASHION_MNIST"]] if artifact.model == "mnist" else []
    if machine.simulated:
        samples = 4 if artifact.model in DEEP else 66
        flags += ["--runs=1", "--warmup-epochs=0", "--epochs=1", f"--samples={samples}"]
    return flags


def time_run(machine: Machine, deadline: Deadline, artifact: Artifact, *flags: str) -> Record:
    """Empty after a failure."""
    subject, where = " ".join([f"whole run of {artifact.name}", *flags]), f"--device={machine.device}"
    records = bench(machine, deadline, subject, where, *run_flags(machine, artifact), *flags, artifact.path)
    if records and records[0].get("last_loss") is None:
        machine.report.add("FAILED", subject, "it did not end a workload with a finite loss")
        return {}
    return records[0] if records else {}


def profile(machine: Machine, deadline: Deadline, artifact: Artifact) -> dict[str, Record]:
    """By function. Of a model that trains, only train_step. The simulator's counts take the place of times."""
    only = ["--only=train_step"] if artifact.model not in ("attention", "products") else []
    flags = "--profile", f"--device={machine.device}", f"--runs={1 if machine.simulated else CALL_RUNS}"
    records = bench(machine, deadline, f"profile of {artifact.name}", *flags, *only, artifact.path)
    for record in records if machine.simulated else []:
        record["call_us"] = record["device_us"] = record["instructions"]
        for launch in record["launches"]:
            launch["us"] = launch["instructions"]
    return {record["function"]: record for record in records}


def heavy_us(record: Record, *forms: str) -> float:
    """The time of the launches with a kernel of these forms, or with the final reduction of one."""
    kernels = [kernel for launch in record["launches"] for kernel in launch["kernels"]]
    sites = {kernel["site"] for kernel in kernels if kernel["form"].startswith(forms)}
    return float(sum(launch["us"] for launch in record["launches"] if sites & {k["site"] for k in launch["kernels"]}))


def describe(kernels: Iterable[Record]) -> str:
    """By the kernel that the cost model takes for the slowest."""
    first, *others = sorted(kernels, key=lambda kernel: -kernel["estimated_cycles"]) or [{}]
    text = f"{first['form']} {first['axes']}, {first['lines']}" if first else "copying arguments"
    return f"{text}, and {len(others)} more" if others else text


def costliest(record: Record) -> list[tuple[float, str, list[Record]]]:
    """The time, description and launches of each kind of launch, from the most time down."""
    kinds: dict[str, list[Record]] = {}
    for launch in record["launches"]:
        kinds.setdefault(describe(launch["kernels"]), []).append(launch)
    totals = ((sum(launch["us"] for launch in launches), text, launches) for text, launches in kinds.items())
    return sorted(totals, key=lambda kind: -kind[0])


def where_time_goes(record: Record) -> str:
    (us, text, _), *_ = kinds = costliest(record)
    if len(record["launches"]) == 1:
        return f"a step is one launch of {figure(us)} us, and the cost model expects the most of it in {text}"
    share = us / (sum(kind[0] for kind in kinds) or 1)
    return f"a step has {len(record['launches'])} launches in {figure(record['device_us'])} us, {share:.0%} in {text}"


def print_profile(machine: Machine, name: str, record: Record, rows: int = COSTLIEST) -> None:
    unit, kinds = "Instructions" if machine.simulated else "us", costliest(record)
    total = sum(kind[0] for kind in kinds) or 1
    table = [[f"Costliest of {name}'s {len(record['launches'])} launches", "Launches", unit, "Share", "TFLOP/s"]]
    for us, text, launches in kinds[:rows]:
        flops = sum((launch["gflop_per_s"] or 0) * launch["us"] for launch in launches)
        table.append([text, str(len(launches)), figure(us), f"{us / total:.0%}", figure(flops / (us or 1) / 1e3)])
    machine.report.table(table)
