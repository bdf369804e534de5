"""A deep workload under DistributedDataParallel on gloo, as one of the ranks that Open MPI's mpirun has started.

    ddp_peer.py WORKLOAD RUNS STEPS FILE

Rank 0 prints the microseconds of a step in the fastest run. The ranks find one another through the file.
"""

import gc
import os
import sys
from timeit import repeat

import torch
from peer import keep_freed_memory
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch_deep_peer import WORKLOADS, choose_projections


def time_step(name: str, runs: int, steps: int) -> float:
    model = WORKLOADS[name]()
    shared, batch = DistributedDataParallel(model), model.first_batch(model.data())

    def take_step() -> None:
        model.optimizer.zero_grad()
        shared(*batch)[0].backward()
        model.update()

    return min(repeat(take_step, number=steps, repeat=runs + 1)) / steps


def main() -> None:
    name, runs, steps, meeting_place = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    rank, ranks = int(os.environ["OMPI_COMM_WORLD_RANK"]), int(os.environ["OMPI_COMM_WORLD_SIZE"])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    keep_freed_memory()
    if name == "gpt":
        choose_projections()
    distributed.init_process_group("gloo", f"file://{meeting_place}", rank=rank, world_size=ranks)
    seconds = time_step(name, runs, steps)
    if rank == 0:
        print(1e6 * seconds)
    gc.collect()  # while the model holds the group, gloo's threads live on, and can abort Python as it exits
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
