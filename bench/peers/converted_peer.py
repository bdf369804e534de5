"""What full_size_peer.py converted, stepped through the Python module. PyTorch is not loaded."""

import argparse
from pathlib import Path

import nncc
import numpy as np
from peer import Trial, serve


def prepare(name: str, folder: Path, threads: int) -> Trial:
    model = nncc.load(folder / f"{name}.so", threads=threads)
    model.load(folder / f"{name}.safetensors")
    batch = list(np.load(folder / f"{name}.npz").values())
    return Trial(lambda: float(model.functions["train_step"](*batch)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog='Reads lines of "MODEL RUNS".')
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    serve("nncc", lambda name: prepare(name, arguments.folder, arguments.threads))


if __name__ == "__main__":
    main()
