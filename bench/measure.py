"""Runs contenders side by side, and reports on them."""

import multiprocessing
import re
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.tarn import Tarn
from targets import Target

GIB = 1 << 30
TARN = "Tarn"
FLOOR = "Floor: DuckDB, plain Parquet"
SPARK_MEMORY = "6g"


@dataclass(frozen=True)
class Settings:
    folder: Path
    scale: int
    threads: int
    rounds: int
    floor_only: bool


@dataclass(frozen=True)
class Job:
    """What a contender is given: an empty folder, deleted after its result is checked, and its threads."""

    folder: Path
    threads: int

    def tarn(self) -> Tarn:
        return Tarn(self.folder, ("--threads", str(self.threads)))


# A contender times its own work, which leaves out the start of Python or Java, and returns the seconds and a result.
# It runs in a new process, so it must be a module's function or a `partial` of one.
type Contender[Result] = Callable[[Job], tuple[float, Result]]


@dataclass(frozen=True)
class Runs[Summary]:
    """One contender's median time, its highest peak of memory, and what the check made of each round's result."""

    seconds: float
    peak_bytes: int
    summaries: Sequence[Summary]


@dataclass(frozen=True)
class Finding:
    target: Target
    value: float
    note: str = ""

    @property
    def met(self) -> bool:
        return self.value <= self.target.limit

    def __str__(self) -> str:
        verdict = "met" if self.met else "MISSED"
        line = f"  {verdict:<7}{self.target.what}: {self.value:.2f}, at most {self.target.limit:g}"
        return f"{line} ({self.note})" if self.note else line


class WrongResultError(RuntimeError):
    """A contender's result is not the right one, so its time means nothing."""


def timed[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_new_process[Result](work: Callable[[], Result]) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(work).result()


def _run_with_peak[Result](contender: Contender[Result], job: Job) -> tuple[float, Result, int]:
    seconds, result = contender(job)
    # getrusage would count the parent's memory as this process's own.
    [own] = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return seconds, result, 1024 * max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def compete[Result, Summary](
    settings: Settings, contenders: Mapping[str, Contender[Result]], check: Callable[[Result], Summary]
) -> dict[str, Runs[Summary]]:
    """Runs the contenders in turn, round after round. `check` raises WrongResultError or sums up a result."""
    samples: dict[str, list[tuple[float, int, Summary]]] = {name: [] for name in contenders}
    for number in range(1, settings.rounds + 1):
        for name, contender in contenders.items():
            with tempfile.TemporaryDirectory(dir=settings.folder) as folder:
                job = Job(Path(folder), settings.threads)
                seconds, result, peak = in_new_process(partial(_run_with_peak, contender, job))
                print(f"  round {number} of {settings.rounds}: {name}: {seconds:.2f} s", file=sys.stderr)
                samples[name].append((seconds, peak, check(result)))
    columns = {name: zip(*rounds, strict=True) for name, rounds in samples.items()}
    return {name: Runs(statistics.median(times), max(peaks), rest) for name, (times, peaks, rest) in columns.items()}


def print_table[Summary](
    title: str, results: Mapping[str, Runs[Summary]], describe: Callable[[Summary], str] = lambda _: ""
) -> None:
    """Prints each contender's figures. Ratios are to the first one."""
    base = next(iter(results.values())).seconds
    print(f"\n{title}\n  {'':<34}{'median':>10}{'ratio':>8}{'peak memory':>14}")
    for name, runs in results.items():
        figures = f"{runs.seconds:>8.2f} s{runs.seconds / base:>8.2f}{runs.peak_bytes / GIB:>10.2f} GiB"
        print(f"  {name:<34}{figures}   {describe(runs.summaries[0])}".rstrip(), flush=True)
