"""The programs that compare.py times. Each inherits the caller's cores, and uses none outside its turn."""

import json
import math
import os
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Protocol

PEERS = Path(__file__).resolve().parent / "peers"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nncc"


class BenchError(Exception):
    """A failure that is explained by its message."""


class Contender(Protocol):
    name: str

    def best_ms(self, workload: str, runs: int) -> float:
        """The fastest of so many runs, after a warm-up."""
        ...


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def peer_environment() -> dict[str, str]:
    """Without the two variables that can hold OpenBLAS to the kernels of an older processor."""
    return {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}


def hold_peers_to_avx2() -> None:
    """For the processes that start from now on: PyTorch's own kernels, oneDNN, MKL and XLA."""
    os.environ |= {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
    # YNNPACK ignores XLA's limit, so the products go to oneDNN.
    os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type="
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(CACHE / "inductor-avx2")  # it would crash on what it kept for AVX-512


def output_of(*command: str | Path, environment: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False, env=environment)
    if result.returncode != 0:
        raise BenchError(f"{shlex.join(map(str, command))} failed with status {result.returncode}")
    return result.stdout


def checked_ms(contender: Contender, record: dict[str, float]) -> float:
    """A run that diverged says nothing about speed."""
    if "train_ms" not in record:
        raise BenchError(f"{contender.name} did not run {record['name']} as a workload")
    if record["last_loss"] is None or not math.isfinite(record["last_loss"]):
        raise BenchError(f"{contender.name} ended {record['name']} with a loss that is not finite")
    return record["train_ms"]


def missing_packages(python: Path, wanted: list[str]) -> list[str]:
    probe = "import importlib.util, sys; print(*(p for p in sys.argv[1:] if not importlib.util.find_spec(p)))"
    return output_of(python, "-c", probe, *wanted).split()


def set_up_peers(*more: str) -> Path:
    """Gives a Python that has the peers' packages and `more`, installing only those that it lacks."""
    folder = CACHE / "peers"
    python = folder / "bin" / "python"
    if not (python.exists() and shutil.which("pip", path=python.parent)):
        say(f"Creating a virtual environment in {folder}")
        if subprocess.run([sys.executable, "-m", "venv", folder], stdout=sys.stderr, check=False).returncode != 0:
            raise BenchError(f"cannot create {folder}; on Debian this needs the package python3-venv")
    if missing := missing_packages(python, [*(PEERS / "requirements.txt").read_text().split(), *more]):
        say(f"Installing {', '.join(missing)} into {folder}" + (" (several GB)" if "torch" in missing else ""))
        if subprocess.run([python, "-m", "pip", "install", *missing], stdout=sys.stderr, check=False).returncode != 0:
            raise BenchError(f"cannot install {', '.join(missing)}")
    return python


class Nncc:
    """Starts nncc-bench for each turn."""

    def __init__(self, name: str, programs: Path, artifacts: Path, threads: int) -> None:
        self.name, self.program, self.artifacts, self.threads = name, programs / "nncc-bench", artifacts, threads
        self.records: defaultdict[str, list[dict[str, float]]] = defaultdict(list)  # of each workload's turns

    def take_turn(self, workload: str, runs: int) -> dict[str, float]:
        flags = "--json", f"--threads={self.threads}", f"--runs={runs}"
        self.records[workload] += json.loads(output_of(self.program, *flags, self.artifacts / f"{workload}.so"))
        return self.records[workload][-1]

    def best_ms(self, workload: str, runs: int) -> float:
        return checked_ms(self, self.take_turn(workload, runs))

    def best(self, workload: str, key: str) -> float:
        return max(record[key] for record in self.records[workload])

    def share_of_peak(self, workload: str) -> float:
        """The best rate of any turn, over the best peak that was measured in those turns."""
        return self.best(workload, "gflop_per_s") / self.best(workload, "peak_gflop_per_s")


class Peer:
    """A process that lives through all the turns, so that it imports and compiles once. See peers/peer.py."""

    def __init__(self, name: str, python: Path, script: str, *arguments: str) -> None:
        self.name = name
        self.process = subprocess.Popen(
            [python, PEERS / script, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            env=peer_environment() | {"JAX_PLATFORMS": "cpu"},
        )
        self.version: str = json.loads(self.answer())["version"]

    def answer(self) -> str:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return str(line)
        raise BenchError(f"{self.name} ended with status {self.process.wait()}")

    def best_ms(self, workload: str, runs: int) -> float:
        print(workload, runs, file=self.process.stdin)
        return checked_ms(self, json.loads(self.answer()))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
