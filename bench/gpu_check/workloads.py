"""The stage that times each workload's whole run: in nncc on the GPU and on x86, and in the peers."""

import gzip
import random
import struct
from pathlib import Path

from catalog import DEEP, Artifact
from commands import Deadline
from findings import Machine, Record, figure, times
from rivals import COMPILED, EAGER, GRAPHS, JAX, compile_ahead, find_rivals, time_rival
from timing import assemble, bench, print_profile, profile, run_flags, time_run, where_time_goes

AIMS = {"mnist": 2, "mlp_big": 2, "resnet": 1.2, "gpt": 1.2}  # over the best peer
INSTANCES, INSTANCES_AIM = 132, 40  # GANs at once, and their steps a second over those of one x86 core
MANY_GANS = f"gan*{INSTANCES}"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
IMAGES, SIDE, CLASSES = 60000, 28, 10
PROFILE_ROWS = 6


def provide_images(machine: Machine) -> None:
    """mnist's time does not depend on the pixels, so random ones serve where Fashion-MNIST is not installed."""
    if "FASHION_MNIST" in machine.shell.variables or not any(a.model == "mnist" for a in machine.artifacts):
        return
    folder = FASHION_MNIST
    if not (folder / "train-images-idx3-ubyte.gz").is_file():
        machine.report.say("- Fashion-MNIST is not installed, so mnist trains on random images of its size.")
        folder, draws = machine.shell.folder, random.Random(0)
        images = struct.pack(">4i", 0x803, IMAGES, SIDE, SIDE) + draws.randbytes(IMAGES * SIDE * SIDE)
        labels = struct.pack(">2i", 0x801, IMAGES) + bytes(draws.choices(range(CLASSES), k=IMAGES))
        (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(images, 0))
        (folder / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels, 0))
    machine.shell.variables["FASHION_MNIST"] = str(folder)


def time_on_x86(machine: Machine, deadline: Deadline, artifact: Artifact) -> Record:
    if "checked" not in artifact.roles:  # only those have an artifact for it
        return {}
    arguments = "--threads=1", *run_flags(machine, artifact), f"x86/{artifact.name}.so"
    return next(iter(bench(machine, deadline, f"{artifact.name} on x86", *arguments)), {})


class Results:
    def __init__(self, machine: Machine, artifacts: list[Artifact]) -> None:
        self.machine, self.artifacts = machine, artifacts
        self.runs: dict[str, Record] = {}
        self.x86_runs: dict[str, Record] = {}
        self.steps: dict[str, Record] = {}
        self.peers: dict[str, dict[str, float]] = {}

    def time_nncc(self, deadline: Deadline) -> None:
        machine = self.machine
        for artifact, limit in deadline.share_among(self.artifacts):
            name = artifact.name
            self.runs[name] = time_run(machine, limit, artifact)
            self.steps[name] = profile(machine, limit, artifact).get("train_step", {})
            self.x86_runs[name] = time_on_x86(machine, limit, artifact)
            if name == "gan":
                count = 2 if machine.simulated else INSTANCES
                self.runs[MANY_GANS] = time_run(machine, limit, artifact, f"--instances={count}")
            if self.runs[name] and self.steps[name]:
                machine.report.add("passed", name, "ran" if machine.simulated else self.digest(name))

    def digest(self, name: str) -> str:
        return f"{figure(self.runs[name]['train_ms'])} ms; {where_time_goes(self.steps[name])}"

    def over_best_peer(self, name: str, request: str) -> float | None:
        best = min((found[request] for found in self.peers.values() if request in found), default=None)
        return self.machine.ratio(best, self.runs[name].get("train_ms"))

    def print_tables(self) -> None:
        machine, time = self.machine, self.machine.time
        runs = [["Whole run, ms", "nncc", *self.peers, "Over best peer", "One x86 core", "Loss", "x86's loss"]]
        steps = [["One train_step, us", "Launches", "Host to host", "On the device", "Launch by launch", "In a run"]]
        models = {artifact.name: artifact.model for artifact in self.artifacts}
        for name, run in self.runs.items():
            request, x86 = models.get(name, name), self.x86_runs.get(name, {})
            theirs = [time(found.get(request)) for found in self.peers.values()]
            losses = [f"{record['last_loss']:.5g}" if record.get("last_loss") else "-" for record in (run, x86)]
            over = times(self.over_best_peer(name, request))
            runs.append([name, time(run.get("train_ms")), *theirs, over, time(x86.get("train_ms")), *losses])
            if step := self.steps.get(name):
                each = [step.get(key) for key in ("call_us", "device_us", "launches_us")]
                in_run = 1e6 / run["steps_per_s"] if run else None
                steps.append([name, str(len(step["launches"])), *map(time, each), time(in_run)])
        for name in AIMS:
            if self.steps.get(name):
                print_profile(machine, name, self.steps[name], PROFILE_ROWS)
        machine.report.table(steps)
        machine.report.table(runs)

    def judge(self) -> None:
        report = self.machine.report
        for name in (artifact.name for artifact in self.artifacts if not artifact.variants):
            reached, wanted = self.over_best_peer(name, name), AIMS.get(name, 1)
            if name in AIMS:
                report.aim(f"{name} over the best peer", wanted, reached)
            if reached and reached < wanted and self.steps[name]:
                short = f"{name} needs to be {times(wanted / reached)} as fast"
                report.advise(wanted / reached, f"{short}: {where_time_goes(self.steps[name])}.")
        if MANY_GANS in self.runs:
            one_core, many = self.x86_runs["gan"].get("train_ms", 0), self.runs[MANY_GANS].get("train_ms")
            reached = self.machine.ratio(INSTANCES * one_core, many)
            report.aim(f"{INSTANCES} GANs at once, over one x86 core", INSTANCES_AIM, reached)
            if (
                reached
                and reached < INSTANCES_AIM
                and (alone := self.machine.ratio(many, self.runs["gan"].get("train_ms")))
            ):
                change = (
                    f"{INSTANCES} GANs take {times(alone)} as long as one. Near 1, speed up gan's persistent kernel"
                )
                report.advise(INSTANCES_AIM / reached, f"{change}; well above it, the host's work for each instance.")


def time_workloads(machine: Machine, deadline: Deadline) -> None:
    urgent = [*AIMS, "gan", *DEEP]  # so that a lack of time costs the fewest aims
    artifacts = machine.runnable("workload")
    artifacts.sort(key=lambda a: (bool(a.variants), urgent.index(a.model) if a.model in urgent else len(urgent)))
    if not artifacts:
        return
    provide_images(machine)
    results = Results(machine, artifacts)
    machine.shell.together(deadline.part(1 / 8), assemble(machine, artifacts))
    results.time_nncc(deadline.part(1 / 3))

    rivals = find_rivals(machine, [GRAPHS, JAX, COMPILED], deadline.part(1 / 6))
    requests = list(dict.fromkeys(artifact.model for artifact in artifacts))
    many = [MANY_GANS] if "gan" in requests and JAX in rivals else []
    jobs = compile_ahead(machine, [JAX], many) + compile_ahead(machine, rivals, requests)
    machine.shell.together(deadline.part(2 / 5), jobs)
    for done, rival in enumerate(rivals):
        wanted = many + requests if rival == JAX else requests
        results.peers[rival.name] = time_rival(machine, rival, wanted, deadline.part(1 / (len(rivals) - done)))
    if GRAPHS in rivals:  # it is never the best, so it gets what time is left
        results.peers[EAGER.name] = time_rival(machine, EAGER, [r for r in requests if r in urgent], deadline)
    results.print_tables()
    results.judge()
