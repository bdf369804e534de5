"""The stage that times the products of models/products.c beside cuBLAS."""

import json
import sys
from math import prod
from statistics import geometric_mean

from commands import Deadline
from findings import Machine, Record, figure, times
from timing import assemble, heavy_us, profile

SLACK = 1.25  # a slowdown beside cuBLAS that is worth a line of advice
ADVISED_SHAPES = 3  # at each precision


def time_cublas(machine: Machine, precision: str, functions: list[str], deadline: Deadline) -> dict[str, float]:
    """Microseconds by function."""
    if not machine.cublas or machine.simulated:
        return {}
    command = sys.executable, "-B", "scripts/cublas.py", machine.cublas, str(machine.device), precision
    outcome = machine.shell.run(deadline, *command, *functions)
    if outcome.status != 0:
        machine.report.add("skipped", f"cuBLAS in {precision}", outcome.trouble)
    records = [json.loads(line) for line in outcome.out.splitlines() if line.startswith("{")]
    for record in records:
        machine.report.keep("cublas", {"precision": precision, **record})
    return {record["function"]: record["us"] for record in records}


def report_sweep(machine: Machine, precision: str, ours: dict[str, Record], theirs: dict[str, float]) -> None:
    table = [[f"M x N x K in {precision}", "nncc, us", "TFLOP/s", "cuBLAS, us", "Over cuBLAS"]]
    compared = []
    for function, record in ours.items():
        _, *sizes, layout = function.split("_")
        shape, us = f"{' x '.join(sizes)} {layout}", heavy_us(record, "product")
        rate, ratio = machine.ratio(2e-6 * prod(map(int, sizes)), us), machine.ratio(theirs.get(function), us)
        table.append([shape, machine.time(us), figure(rate), figure(theirs.get(function)), times(ratio)])
        kernels = (kernel for launch in record["launches"] for kernel in launch["kernels"])
        if ratio:
            compared.append((ratio, shape, next(k["mapping"] for k in kernels if k["form"] == "product")))
    if compared:
        table.append(["Geometric mean", "", "", "", times(geometric_mean(ratio for ratio, _, _ in compared))])
    machine.report.table(table)
    for ratio, shape, mapping in sorted(compared)[:ADVISED_SHAPES]:
        if ratio * SLACK < 1:
            machine.report.advise(
                1 / ratio, f"{shape} in {precision} is {times(1 / ratio)} as slow as cuBLAS: {mapping}."
            )


def sweep_products(machine: Machine, deadline: Deadline) -> None:
    artifacts = machine.runnable("products")
    if artifacts and (not machine.cublas or machine.simulated):
        reason = "it cannot run on the simulator" if machine.simulated else "it is not installed"
        machine.report.add("skipped", "cuBLAS", reason)
    machine.shell.together(deadline.part(1 / 3), assemble(machine, artifacts))
    for artifact, limit in deadline.share_among(artifacts):
        if ours := profile(machine, limit.part(2 / 3), artifact):
            machine.report.add("passed", artifact.name, f"timed {len(ours)} products")
            report_sweep(machine, artifact.precision, ours, time_cublas(machine, artifact.precision, list(ours), limit))
