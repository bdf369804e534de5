"""Times the workloads in nncc and nothing else: for a quick look, and on several threads against one."""

from collections.abc import Sequence

from contenders import Nncc
from method import (
    Setup,
    artifact_folder,
    compile_model,
    describe_peak,
    figure,
    pin,
    print_conditions,
    print_markdown,
    race,
)


def time_alone(workloads: Sequence[str], setup: Setup) -> None:
    rows = [["Workload", "Compile, s", "nncc, ms", "Step, us", "GFLOP/s", "Of peak"]]
    with artifact_folder() as artifacts:
        compile_s = {workload: compile_model(setup, workload, artifacts)[0] for workload in workloads}
        pin(setup)
        nncc = Nncc("nncc", setup.programs, artifacts, setup.threads)
        for workload in workloads:
            [ms] = race(workload, [nncc], setup.rounds)
            figures = map(figure, (ms, 1e6 / nncc.best(workload, "steps_per_s"), nncc.best(workload, "gflop_per_s")))
            rows.append(
                [f"`{workload}`", f"{compile_s[workload]:.2f}", *figures, f"{nncc.share_of_peak(workload):.0%}"]
            )
    print_markdown(rows)
    print_conditions(setup, describe_peak(nncc))


def compare_threads(workloads: Sequence[str], setup: Setup) -> None:
    rows = [["Workload", "1 thread, ms", f"{setup.threads} threads, ms", "Gain", "The peak's gain"]]
    with artifact_folder() as artifacts:
        for workload in workloads:
            compile_model(setup, workload, artifacts)
        pin(setup)
        one = Nncc("1 thread", setup.programs, artifacts, 1)
        many = Nncc(f"{setup.threads} threads", setup.programs, artifacts, setup.threads)
        for workload in workloads:
            one_ms, many_ms = race(workload, [one, many], setup.rounds)
            gains = one_ms / many_ms, many.best(workload, "peak_gflop_per_s") / one.best(workload, "peak_gflop_per_s")
            rows.append([f"`{workload}`", figure(one_ms), figure(many_ms), *(f"{gain:.2f}x" for gain in gains)])
    print_markdown(rows)
    print_conditions(setup)
