"""nncc beside its peers: PyTorch and JAX on the shallow workloads, and PyTorch and torch.compile on the deep ones."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from chart import Bar, draw_chart
from contenders import Contender, Nncc, Peer, say, set_up_peers
from method import (
    DEEP,
    Setup,
    artifact_folder,
    compile_model,
    describe_peak,
    describe_processor,
    figure,
    pin,
    print_conditions,
    print_markdown,
    race,
    take_turns,
)

HOPELESS = 2  # a mode of JAX that starts out this many times slower than the other takes no more turns


@dataclass
class Result:
    workload: str
    nncc_ms: float
    torch_ms: float
    rival_ms: float
    remark: str = ""  # on the rival's time

    @property
    def ratios(self) -> tuple[float, float]:
        return self.torch_ms / self.nncc_ms, min(self.torch_ms, self.rival_ms) / self.nncc_ms


@dataclass
class Table:
    rival: str  # the peer beside eager PyTorch
    versions: list[str]
    results: list[Result]
    has_mean: bool

    def bars(self) -> list[Bar]:
        return [
            Bar(r.workload, r.ratios[1], self.rival if r.rival_ms < r.torch_ms else "PyTorch") for r in self.results
        ]


def race_jax(workload: str, nncc: Nncc, torch: Peer, jax_modes: Sequence[Peer], rounds: int) -> Result:
    contenders: list[Contender] = [nncc, torch, *jax_modes]
    best = {contender: contender.best_ms(workload, 1) for contender in contenders}
    cutoff = HOPELESS * min(best[mode] for mode in jax_modes)
    take_turns(workload, [nncc, torch, *(mode for mode in jax_modes if best[mode] <= cutoff)], best, rounds)
    nncc_ms, torch_ms, scan_ms, step_ms = best.values()
    return Result(workload, nncc_ms, torch_ms, min(scan_ms, step_ms), " (steps)" if step_ms < scan_ms else "")


def race_shallow(workloads: Sequence[str], nncc: Nncc, python: Path, setup: Setup) -> Table:
    with (
        closing(Peer("PyTorch", python, "torch_peer.py", f"--threads={setup.threads}")) as torch,
        closing(Peer("JAX", python, "jax_peer.py", "--mode=scan")) as jax,
        closing(Peer("JAX step by step", python, "jax_peer.py", "--mode=step")) as jax_steps,
    ):
        results = [race_jax(workload, nncc, torch, (jax, jax_steps), setup.rounds) for workload in workloads]
    return Table("JAX", [torch.version, jax.version], results, has_mean=True)


def race_deep(workloads: Sequence[str], nncc: Nncc, python: Path, setup: Setup) -> Table:
    command = "torch_deep_peer.py", f"--threads={setup.threads}"
    say("torch.compile may take a minute for each workload, the first time")
    with (
        closing(Peer("PyTorch", python, *command)) as eager,
        closing(Peer("torch.compile", python, *command, "--compile")) as compiled,
    ):
        results = []
        for workload in workloads:
            nncc_ms, eager_ms, compiled_ms = race(workload, (nncc, eager, compiled), setup.rounds)
            results.append(Result(workload, nncc_ms, eager_ms, compiled_ms))
    return Table(compiled.name, [eager.version], results, has_mean=False)


def print_table(table: Table, nncc: Nncc, compile_s: dict[str, float]) -> None:
    peers = "PyTorch, ms", f"{table.rival}, ms", "Over PyTorch", "Over best peer"
    rows = [["Workload", "Compile, s", "nncc, ms", "Of peak", *peers]]
    for result in table.results:
        name = result.workload
        ours = f"{compile_s[name]:.2f}", figure(result.nncc_ms), f"{nncc.share_of_peak(name):.0%}"
        theirs = figure(result.torch_ms), figure(result.rival_ms) + result.remark
        rows.append([f"`{name}`", *ours, *theirs, *(f"{figure(ratio)}x" for ratio in result.ratios)])
    if table.has_mean:
        means = map(geometric_mean, zip(*(result.ratios for result in table.results), strict=True))
        rows.append(["Geometric mean", "", "", "", "", "", *(f"{figure(mean)}x" for mean in means)])
    print_markdown(rows)


def compare_frameworks(workloads: Sequence[str], setup: Setup, chart: Path | None) -> None:
    python, tables = set_up_peers(), []
    with artifact_folder() as artifacts:
        compile_s = {workload: compile_model(setup, workload, artifacts)[0] for workload in workloads}
        pin(setup)
        nncc = Nncc("nncc", setup.programs, artifacts, setup.threads)
        if shallow := [workload for workload in workloads if workload not in DEEP]:
            tables.append(race_shallow(shallow, nncc, python, setup))
            print_table(tables[-1], nncc, compile_s)
        if deep := [workload for workload in workloads if workload in DEEP]:
            tables.append(race_deep(deep, nncc, python, setup))
            print_table(tables[-1], nncc, compile_s)

    versions = dict.fromkeys(version for table in tables for version in table.versions)
    print_conditions(setup, *versions, describe_peak(nncc))
    if chart:
        groups = {f"Over the faster of PyTorch and {table.rival}": table.bars() for table in tables}
        chart.write_text(draw_chart("Training speed of nncc, in f32", groups, describe_processor(setup)))
        say(f"Drew {chart}")
