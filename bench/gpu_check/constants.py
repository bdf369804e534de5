"""The stage that measures the cost model's constants, and sets them beside the values that the model has."""

import json
import sys

from commands import Deadline
from findings import Machine, figure

SLACK = 1.2  # a constant that is off by less ranks mappings well enough

# The lower-case ones are in gpus.c, and the others in cost.h.
MEANINGS = {
    "multiprocessors": "Their number",
    "launch_cycles": "An empty kernel in a graph of them",
    "BARRIER_CYCLES": "A barrier of 512 threads",
    "SHUFFLE_LATENCY": "A shuffle that needs the one before",
    "SHARED_LATENCY": "A load from shared memory that needs the one before",
    "LONE_WARP_CYCLES": "A multiply-add that needs the one before",
    "global_latency": "A load from the L2 cache that needs the one before",
    "SCHEDULERS": "Warps' multiply-adds in a multiprocessor's cycle",
    "tensor_rate": "Multiply-adds of mma.sync in a multiprocessor's cycle",
    "memory_rate": "Bytes that the card reads in a cycle",
    "CACHE_SPEEDUP": "The same from the L2 cache, over that",
}


def measure_constants(machine: Machine, deadline: Deadline) -> None:
    report, model = machine.report, machine.cost_model
    outcome = machine.shell.run(deadline, sys.executable, "-B", "scripts/microbenchmarks.py", str(machine.device))
    records = [json.loads(line) for line in outcome.out.splitlines() if line.startswith("{")]
    measured = {record["name"]: record["value"] for record in records}
    if outcome.status != 0 or (machine.simulated and outcome.err):
        report.add("FAILED", "microbenchmarks", outcome.trouble)
    else:
        clock = "" if machine.simulated else f", at {figure(measured['hertz'] / 1e6)} MHz"
        report.add("passed", "microbenchmarks", f"ran {len(MEANINGS)}{clock}")
    if not machine.simulated:
        report.keep("constants", measured)

    table = [["Constant", "How it is measured", f"The model's for {model['name']}", "Measured"]]
    for name, meaning in MEANINGS.items():
        value = measured.get(name)
        table.append([name, meaning, f"{model[name]:g}", machine.time(value)])
        if value and value > 0 and (factor := max(value / model[name], model[name] / value)) > SLACK:
            file = f"gpus.c, for {model['name']}" if name.islower() else "cost.h"
            report.advise(factor, f"Change {name} from {model[name]:g} to {figure(value)} in {file}.")
    report.table(table, text_columns=2)
