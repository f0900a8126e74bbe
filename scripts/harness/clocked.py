"""Runs SQL, and the upkeep that follows it, on a clock that the caller sets."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.paths import BINARY
from harness.tarn import Tarn, TarnError, environment

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS


@dataclass
class ClockedTarn:
    process: subprocess.Popen[str]
    now_ms: int
    seconds: float = 0  # Of the last script.
    upkeep_seconds: float = 0

    def sql(self, script: str, after_ms: int = 1000) -> list[list[str]]:
        """The rows of its last statement, as text. A failure of upkeep is an error too."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.now_ms += after_ms
        print(self.now_ms, script.replace("\n", " "), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        if "error" in reply:
            raise TarnError(reply["error"])
        self.seconds, self.upkeep_seconds = reply["seconds"], reply["upkeep_seconds"]
        return list(reply["rows"])

    def value(self, query: str) -> str:
        [[value]] = self.sql(query, 0)
        return value

    def resident_bytes(self) -> int:
        return 1024 * int(re.findall(r"VmRSS:\s*(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())[0])


@contextmanager
def clocked(tarn: Tarn, days_ago: int) -> Iterator[ClockedTarn]:
    """On the warehouse of `tarn`, with the clock set back."""
    warehouse = tarn.folder / "warehouse"
    warehouse.mkdir(parents=True, exist_ok=True)
    command = [BINARY.with_name("tarn_clocked_sql"), warehouse]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment()
    ) as child:
        yield ClockedTarn(child, int(time.time() * 1000) - days_ago * DAY_MS)
