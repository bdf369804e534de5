"""Full-size models, converted by nncc.torch, beside eager PyTorch and torch.compile."""

import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from contenders import PEERS, Contender, Peer, output_of, say, set_up_peers
from method import (
    Setup,
    artifact_folder,
    figure,
    offer_nncc_to_python,
    pin,
    print_conditions,
    print_markdown,
    take_turns,
)

FULL_SIZE = ["resnet18", "mobilenet_v3_small", "convnext_tiny", "vit_tiny", "gpt2", "bert"]
LIBRARIES = ["torchvision", "timm", "transformers", "safetensors"]


@dataclass
class Result:
    compile_s: float
    ms: list[float]  # of nncc, PyTorch and torch.compile
    megabytes: list[float]
    gflop: float
    peak: float  # in GFLOP/s
    version: str  # PyTorch's

    @property
    def ratio(self) -> float:
        return min(self.ms[1:]) / self.ms[0]


def resident_megabytes(peer: Peer, field: str) -> float:
    status = Path(f"/proc/{peer.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def forget_peak_memory(peer: Peer) -> None:
    Path(f"/proc/{peer.process.pid}/clear_refs").write_text("5")


def count_operations(setup: Setup, artifact: Path) -> tuple[float, float]:
    """A step's GFLOP, and the FMA peak as it is now."""
    options = "--json", "--functions", "--only=train_step", "--runs=3", f"--threads={setup.threads}"
    (record,) = json.loads(output_of(setup.programs / "nncc-bench", *options, artifact))
    return record["gflop_per_s"] * record["call_us"] / 1e6, record["peak_gflop_per_s"]


def race(name: str, python: Path, setup: Setup, folder: Path, compile_s: float) -> Result:
    threads = f"--threads={setup.threads}"
    commands = {
        "nncc": ["converted_peer.py", str(folder), threads],
        "PyTorch": ["full_size_peer.py", name, threads],
        "torch.compile": ["full_size_peer.py", name, threads, "--compile"],
    }
    with ExitStack() as stack:
        peers = [stack.enter_context(closing(Peer(who, python, *command))) for who, command in commands.items()]
        idle = [resident_megabytes(peer, "VmRSS") for peer in peers]
        best: dict[Contender, float] = {peer: peer.best_ms(name, 1) for peer in peers}
        for peer in peers:
            forget_peak_memory(peer)
        gflop, earlier_peak = count_operations(setup, folder / f"{name}.so")
        take_turns(name, peers, best, setup.rounds)
        megabytes = [resident_megabytes(peer, "VmHWM") - before for peer, before in zip(peers, idle, strict=True)]
        peak = max(earlier_peak, count_operations(setup, folder / f"{name}.so")[1])
        return Result(compile_s, list(best.values()), megabytes, gflop, peak, peers[1].version)


def print_table(results: dict[str, Result], peak: float) -> None:
    times = "nncc, ms", "Of peak", "PyTorch, ms", "torch.compile, ms", "Over the better"
    rows = [["Model", "Compile, s", *times, "nncc, MB", "PyTorch, MB", "torch.compile, MB"]]
    for name, r in results.items():
        ours = f"{r.compile_s:.1f}", figure(r.ms[0]), f"{r.gflop / r.ms[0] * 1e3 / peak:.0%}"
        rows.append([f"`{name}`", *ours, *map(figure, r.ms[1:]), f"{r.ratio:.2f}x", *map(figure, r.megabytes)])
    rows.append(["Geometric mean", *[""] * 5, f"{geometric_mean(r.ratio for r in results.values()):.2f}x", *[""] * 3])
    print_markdown(rows)


def compare_full_size(names: Sequence[str], setup: Setup) -> None:
    python = set_up_peers(*LIBRARIES)
    offer_nncc_to_python(setup)
    with artifact_folder() as folder:
        compile_s = {}
        for name in names:
            command = name, f"--convert={folder}", "--", *setup.flags
            compile_s[name] = float(output_of(python, PEERS / "full_size_peer.py", *command))
            say(f"Converted {name}, and compiled it in {compile_s[name]:.2f} s")
        pin(setup)
        say("torch.compile may take minutes for each model, the first time")
        results = {name: race(name, python, setup, folder, compile_s[name]) for name in names}
    peak = max(result.peak for result in results.values())  # a busy moment's would flatter the shares
    print_table(results, peak)
    print_conditions(setup, results[names[0]].version, f"FMA peak {peak:.0f} GFLOP/s")
