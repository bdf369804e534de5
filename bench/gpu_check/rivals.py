"""Times the peers: PyTorch and JAX, each in the ways that make it fast."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from commands import Deadline, Outcome
from findings import Machine

RUNS = 3


@dataclass(frozen=True)
class Rival:
    name: str
    command: tuple[str, ...]
    compiles: bool  # and keeps the result on disk


EAGER = Rival("PyTorch", ("peers/torch_gpu_peer.py", "--mode=eager"), compiles=False)
GRAPHS = Rival("CUDA graphs", ("peers/torch_gpu_peer.py", "--mode=graphs"), compiles=False)
COMPILED = Rival("torch.compile", ("peers/torch_gpu_peer.py", "--mode=compile"), compiles=True)
JAX = Rival("JAX", ("peers/jax_gpu_peer.py",), compiles=True)


def ask(machine: Machine, rival: Rival, requests: Sequence[str], runs: int, deadline: Deadline) -> Outcome:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    variables = {
        "CUDA_VISIBLE_DEVICES": ""
        if machine.simulated
        else visible[machine.device]
        if visible[0]
        else str(machine.device),
        "JAX_PLATFORMS": "cpu" if machine.simulated else "cuda",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "JAX_COMPILATION_CACHE_DIR": str(machine.shell.folder / "jax-cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "TORCHINDUCTOR_COMPILE_THREADS": "4",  # several workloads compile at once
    }
    device = ["--device=cpu"] if machine.simulated and rival != JAX else []
    lines = "".join(f"{request} {runs}\n" for request in requests)
    return machine.shell.run(
        deadline, sys.executable, "-B", *rival.command, *device, requests=lines, variables=variables
    )


def find_rivals(machine: Machine, rivals: Sequence[Rival], deadline: Deadline) -> list[Rival]:
    """Says which cannot run here."""
    found = []
    probes = [partial(ask, machine, rival, [], 1) for rival in rivals]
    for rival, outcome in zip(rivals, machine.shell.together(deadline, probes), strict=True):
        if outcome.status == 0:
            found.append(rival)
            machine.report.say(f"- {rival.name} is {json.loads(outcome.out.splitlines()[-1])['version']}.")
        else:
            machine.report.add("skipped", rival.name, f"{sys.executable} cannot run it on this GPU: {outcome.trouble}")
    return found


def compile_ahead(
    machine: Machine, rivals: Sequence[Rival], requests: Sequence[str]
) -> list[Callable[[Deadline], Outcome]]:
    """Jobs that fill the peers' caches side by side, while nothing is being timed."""
    jobs = [partial(ask, machine, rival, [request], 1) for request in requests for rival in rivals if rival.compiles]
    return [] if machine.simulated else list(jobs)


def time_rival(machine: Machine, rival: Rival, requests: Sequence[str], deadline: Deadline) -> dict[str, float]:
    """Milliseconds by request. A failure may spoil the process's context, so a new one takes the rest."""
    found: dict[str, float] = {}
    left = list(requests)
    while left:
        outcome = ask(machine, rival, left, 1 if machine.simulated else RUNS, deadline)
        for record in (json.loads(line) for line in outcome.out.splitlines() if line.startswith('{"name"')):
            machine.report.keep("peer", {"peer": rival.name, **record})
            found[record["name"]] = record["train_ms"]
            left.remove(record["name"])
        if left and outcome.status is None:
            machine.report.add("skipped", rival.name, f"ran out of time before {', '.join(left)}")
            break
        if left:  # the peer's failure says nothing about nncc
            machine.report.add("skipped", f"{left.pop(0)} in {rival.name}", outcome.trouble)
    return found
