"""Runs programs against a deadline, and logs what they print."""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TextIO, TypeVar

Job = TypeVar("Job")
LOGGED_CHARACTERS = 1 << 16  # of each output
MOST_AT_ONCE = 12  # programs, each with a context on the GPU
POLL_SECONDS = 0.1


@dataclass
class Deadline:
    end: float

    @staticmethod
    def after(seconds: float) -> "Deadline":
        return Deadline(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return max(self.end - time.monotonic(), 0)

    def part(self, fraction: float) -> "Deadline":
        """A fraction of the time that is left. What its work does not use goes to the work after it."""
        return Deadline.after(self.left * fraction)

    def share_among(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, "Deadline"]]:
        """Up to a third of what is left for each: enough for one slow job, while one that hangs starves no others."""
        for done, job in enumerate(jobs):
            yield job, self.part(1 / min(len(jobs) - done, 3))


@dataclass
class Outcome:
    status: int | None  # None if it ran out of time
    out: str = ""
    err: str = ""

    @property
    def trouble(self) -> str:
        if self.status is None:
            return "ran out of time"
        if self.status < 0:
            return f"ended by signal {-self.status}"
        return (self.err.strip().splitlines() or [f"ended with status {self.status}"])[-1]


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def finish(process: subprocess.Popen[bytes], deadline: Deadline, stopping: threading.Event) -> int | None:
    try:
        while deadline.left and not stopping.is_set():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(deadline.left, POLL_SECONDS))
        return None
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):  # one that is stuck inside the driver may never end
                process.wait(1)


@dataclass
class Shell:
    folder: Path
    log: TextIO
    variables: dict[str, str]
    stopping: threading.Event = field(default_factory=threading.Event)

    def run(
        self, deadline: Deadline, *words: str | Path, requests: str = "", variables: Mapping[str, str] | None = None
    ) -> Outcome:
        command, started = shlex.join(map(str, words)), time.monotonic()
        self.write(f"Starting {command}\n")
        can_start = deadline.left and not self.stopping.is_set()
        outcome = self.execute(deadline, words, requests, variables or {}) if can_start else Outcome(None)
        ending = "out of time" if outcome.status is None else f"status {outcome.status}"
        printed = outcome.out[:LOGGED_CHARACTERS] + outcome.err[-LOGGED_CHARACTERS:]
        self.write(f"$ {command}\n{printed}({ending}, {time.monotonic() - started:.1f} s)\n\n")
        return outcome

    def write(self, text: str) -> None:
        self.log.write(text)
        self.log.flush()

    def each_done(self, deadline: Deadline, jobs: Sequence[Callable[[Deadline], Outcome]]) -> Iterator[Outcome]:
        """Runs jobs side by side, so time nothing meanwhile. If some must wait, none may take all the time."""
        workers = min(len(os.sched_getaffinity(0)), MOST_AT_ONCE)
        with ThreadPoolExecutor(workers) as pool:
            try:
                yield from pool.map(lambda job: job(deadline.part(1 if len(jobs) <= workers else 2 / 3)), jobs)
            except BaseException:
                self.stopping.set()
                raise

    def together(self, deadline: Deadline, jobs: Sequence[Callable[[Deadline], Outcome]]) -> list[Outcome]:
        return list(self.each_done(deadline, jobs))

    def execute(
        self, deadline: Deadline, words: Sequence[str | Path], requests: str, variables: Mapping[str, str]
    ) -> Outcome:
        """Through files, since a pipe stays open for as long as any process that has inherited it."""
        with tempfile.TemporaryFile() as feed, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            feed.write(requests.encode())
            feed.seek(0)
            environment = {**os.environ, **self.variables, **variables}
            try:
                process = subprocess.Popen(
                    words, stdin=feed, stdout=out, stderr=err, cwd=self.folder, env=environment, start_new_session=True
                )
            except OSError as error:
                return Outcome(127, err=f"{error}\n")
            return Outcome(finish(process, deadline, self.stopping), text_of(out), text_of(err))
