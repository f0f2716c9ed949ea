"""The side of transformers in bench/decode.lua: it runs worker.py's processes, and holds them to their deadlines.

Usage: peer.py DEVICE. The first line of output names the versions, and is empty without transformers. After that each
line of input is answered by one line. A JOB is `KEY=VALUE...` with the fields of worker.py's Job.

    add JOB           starts a process for it, which imports but leaves the device alone
    prepare SECONDS   has all build, compile and warm up at once, and ends those that take longer
    time JOB          the microseconds of one call, or else why there are none

Between requests no process uses the device.
"""

import contextlib
import os
import subprocess
import sys
import time
from importlib import metadata
from multiprocessing import Pipe
from pathlib import Path

Fields = dict[str, str]

SAMPLING = {"temperature", "top_k", "top_p"}
TIMING_SECONDS = 60
# There are about as many processes as cores. With one compiling thread, none of them has a pool to leave behind.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1", "HF_HUB_OFFLINE": "1"}


class Worker:
    """A process for jobs with the same mode and shapes, so that none of them makes another compile again."""

    def __init__(self, first: Fields, device: str) -> None:
        self.jobs: list[Fields] = []
        self.failure: str | None = None
        self.connection, theirs = Pipe()
        command = [sys.executable, Path(__file__).with_name("worker.py"), first["model"], device]
        with theirs:
            self.process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=sys.stderr, env=os.environ | ENVIRONMENT
            )

    def send(self, request: str, jobs: list[Fields]) -> None:
        with contextlib.suppress(OSError):  # `receive` finds that it has ended
            self.connection.send((request, jobs))

    def receive(self, deadline: float, lateness: str) -> str:
        """The answer, or why there is none."""
        try:
            if not self.failure and self.connection.poll(max(deadline - time.monotonic(), 0)):
                return self.connection.recv()
        except (EOFError, OSError):
            self.failure = f"its process ended with the status {self.process.wait()}"
        self.failure = self.failure or lateness
        self.end()
        return self.failure

    def end(self) -> None:
        self.process.kill()
        self.process.wait()


Workers = dict[frozenset[tuple[str, str]], Worker]


def prepare(workers: Workers, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for worker in workers.values():
        worker.send("prepare", worker.jobs)
    for worker in workers.values():
        worker.receive(deadline, f"not ready after {seconds:g} seconds")


def answer(request: str, words: list[str], workers: Workers, device: str) -> str:
    if request == "prepare":
        prepare(workers, float(words[0]))
        return "done"
    job = dict(word.split("=", 1) for word in words)
    key = frozenset(item for item in job.items() if item[0] not in SAMPLING)
    if request == "add":
        if key not in workers:
            workers[key] = Worker(job, device)
        workers[key].jobs.append(job)
        return "done"
    workers[key].send("time", [job])
    return workers[key].receive(time.monotonic() + TIMING_SECONDS, f"not timed after {TIMING_SECONDS} seconds")


def versions() -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in ("transformers", "torch"))
    except metadata.PackageNotFoundError:
        return ""


def main() -> None:
    os.nice(10)  # Tycho is timed while the workers import
    print(versions(), flush=True)
    workers: Workers = {}
    try:
        for line in sys.stdin:
            request, *words = line.split()
            print(answer(request, words, workers, sys.argv[1]), flush=True)
    finally:
        for worker in workers.values():
            worker.process.kill()
        for worker in workers.values():
            worker.end()


main()
