"""The stage that times each workload's whole run and its single step: in nncc on the GPU and on x86, and in PyTorch."""

import json
import math
import sys
from dataclasses import dataclass

from commands import Deadline
from findings import Machine, is_16_bit, is_timed, source_of

Record = dict[str, float]
# The simulator would take many minutes over whole runs, and its times say nothing.
TOKEN_RUN = ["--runs=1", "--warmup-epochs=0", "--epochs=1", "--samples=128"]
CALL_RUNS = 20  # enough for an idle GPU to raise its clock
TORCH_RUNS = 3
NO_GPU_SPEEDS = "The driver is the simulator: these times are NOT GPU speeds."


@dataclass
class Times:
    gpu_ms: float | None = None
    gpu_loss: float | None = None
    gpu_step_us: float | None = None
    x86_ms: float | None = None
    x86_loss: float | None = None
    torch_ms: float | None = None
    torch_step_us: float | None = None


class TimingError(Exception):
    """A failure that is explained by its message."""


def bench(machine: Machine, deadline: Deadline, *arguments: str) -> list[Record]:
    outcome = machine.shell.run(deadline, "bin/nncc-bench", "--json", *arguments)
    if outcome.status != 0:
        raise TimingError(outcome.trouble)
    records: list[Record] = json.loads(outcome.out)
    return records


def time_run(machine: Machine, deadline: Deadline, *arguments: str) -> tuple[float, float]:
    record = bench(machine, deadline, *arguments, *(TOKEN_RUN if machine.simulated else []))[0]
    if record.get("last_loss") is None:
        raise TimingError(f"{record['artifact']} did not end a workload with a finite loss")
    return record["train_ms"], record["last_loss"]


def lacks_data(machine: Machine, model: str) -> bool:
    return source_of(model) == "mnist" and "FASHION_MNIST" not in machine.shell.variables


def time_nncc(machine: Machine, model: str, times: Times, deadline: Deadline) -> None:
    on_gpu = f"--device={machine.device}", f"nvptx/{model}.so"
    calls = bench(machine, deadline, "--functions", f"--runs={1 if machine.simulated else CALL_RUNS}", *on_gpu)
    times.gpu_step_us = next((call["call_us"] for call in calls if str(call["function"]) == "train_step"), None)
    if lacks_data(machine, model):
        machine.report.add("skipped", f"whole run of {model}", "Fashion-MNIST is neither in this folder nor installed")
        return
    data = ["--data", machine.shell.variables["FASHION_MNIST"]] if source_of(model) == "mnist" else []
    times.gpu_ms, times.gpu_loss = time_run(machine, deadline, *on_gpu, *data)
    times.x86_ms, times.x86_loss = time_run(machine, deadline, "--threads=1", f"x86/{model}.so", *data)


def time_torch(machine: Machine, times: dict[str, Times], deadline: Deadline) -> None:
    report = machine.report
    device = "cpu" if machine.simulated else f"cuda:{machine.device}"
    probe = machine.shell.run(deadline, sys.executable, "peers/torch_peer.py", f"--device={device}")
    if probe.status != 0:
        report.add("skipped", "PyTorch", f"{sys.executable} cannot run it on {device}: {probe.trouble}")
        return

    # The longest runs come last, so that a lack of time costs the fewest results.
    runs = sorted((name for name in times if not lacks_data(machine, name)), key=lambda name: name == "linreg")
    wanted = [*(f"{name}.train_step" for name in times), *runs]
    requests = "".join(f"{name} {1 if machine.simulated else TORCH_RUNS}\n" for name in wanted)
    outcome = machine.shell.run(
        deadline, sys.executable, "peers/torch_peer.py", f"--device={device}", requests=requests
    )
    for record in (json.loads(line) for line in outcome.out.splitlines() if line.startswith('{"name"')):
        name, _, function = record["name"].partition(".")
        if function:
            times[name].torch_step_us = record["train_ms"] * 1e3
        else:
            times[name].torch_ms = record["train_ms"]
    if outcome.status == 0:
        report.add("passed", "PyTorch", f"{json.loads(probe.out.splitlines()[-1])['version']} on {device}")
    else:
        report.add("skipped" if outcome.status is None else "FAILED", "PyTorch", outcome.trouble)


def figure(value: float | None) -> str:
    """Three significant digits or more, with no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}" if value else "-"


def ratio(machine: Machine, theirs: float | None, ours: float | None) -> str:
    return f"{figure(theirs / ours)}x" if theirs and ours and not machine.simulated else "-"


def print_tables(machine: Machine, times: dict[str, Times]) -> None:
    report, gpu = machine.report, "Simulator" if machine.simulated else "GPU"
    speeds = f"{gpu}, ms", "Over f32", "PyTorch, ms", "Over PyTorch", "One x86 core, ms"
    runs = [["Whole run", *speeds, f"{gpu}'s loss", "x86's loss"]]
    steps = [["One train_step, host to host", f"{gpu}, us", "PyTorch, us", "Over PyTorch"]]
    for name, row in times.items():
        losses = ("-" if loss is None else f"{loss:.5g}" for loss in (row.gpu_loss, row.x86_loss))
        gain = ratio(machine, times.get(source_of(name), Times()).gpu_ms, row.gpu_ms) if is_16_bit(name) else "-"
        over = ratio(machine, row.torch_ms, row.gpu_ms)
        runs.append([name, figure(row.gpu_ms), gain, figure(row.torch_ms), over, figure(row.x86_ms), *losses])
        over = ratio(machine, row.torch_step_us, row.gpu_step_us)
        steps.append([name, figure(row.gpu_step_us), figure(row.torch_step_us), over])
    report.table(runs)
    report.table(steps)
    if machine.simulated:
        report.say(f"\n{NO_GPU_SPEEDS} nncc's runs were cut to one epoch of 128 samples.")


def benchmark(machine: Machine, deadline: Deadline) -> None:
    times = {model: Times() for model in machine.models if is_timed(model)}
    if not times:
        return
    machine.report.heading("Benchmarks")
    timed = []
    for model, limit in deadline.part(1 / 2).share_among(list(times)):
        try:
            time_nncc(machine, model, times[model], limit)
            timed.append(model)
        except TimingError as error:
            machine.report.add("FAILED", f"benchmark of {model}", str(error))
    if timed:
        machine.report.add("passed", "benchmarks", f"timed {', '.join(timed)}")
    time_torch(machine, {model: row for model, row in times.items() if not is_16_bit(model)}, deadline)
    print_tables(machine, times)
