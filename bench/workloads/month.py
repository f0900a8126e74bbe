"""A month of small commits to one table, with no options and no server, on a simulated clock."""

import random
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

import targets
from harness import engines
from harness.clocked import DAY_MS, ClockedTarn, clocked
from measure import Finding, Job, Settings, WrongResultError

COMMITS = 100_000
DAYS = 30
LEVEL_FROM_DAY = 10
KEYS = 50
SAMPLE = 1000
MOMENTS = 100
PERIOD_MS = DAYS * DAY_MS // COMMITS


@dataclass
class Record:
    """What is noted as the month passes. Commit `n` sets the key `keys[n]` to `n`."""

    keys: list[int] = field(default_factory=list)
    times_ms: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    upkeep_seconds: list[float] = field(default_factory=list)
    metadata_bytes: int = 0
    days: list[tuple[int, int, int]] = field(default_factory=list)  # Bytes, files and memory at the end of each.

    def rows_at(self, moment_ms: int) -> dict[int, int]:
        return {key: n for n, key in enumerate(self.keys) if self.times_ms[n] <= moment_ms}


def live_month(lake: ClockedTarn, warehouse: Path, draw: random.Random) -> Record:
    record = Record()
    metadata = warehouse / "main/t/metadata"
    lake.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    for n in range(COMMITS):
        record.keys.append(draw.randrange(KEYS))
        lake.sql(f"INSERT OR REPLACE INTO t VALUES ({record.keys[n]}, {n})", PERIOD_MS)
        record.times_ms.append(lake.now_ms)
        record.seconds.append(lake.seconds)
        record.upkeep_seconds.append(lake.upkeep_seconds)
        current = metadata / f"{(metadata / 'version-hint.text').read_text()}.metadata.json"
        record.metadata_bytes = max(record.metadata_bytes, current.stat().st_size)
        if (n + 1) * DAYS // COMMITS > len(record.days):
            sizes = [path.stat().st_size for path in warehouse.rglob("*") if path.is_file()]
            record.days.append((sum(sizes), len(sizes), lake.resident_bytes()))
            print(f"  day {len(record.days)}: bytes, files and memory {record.days[-1]}", file=sys.stderr)
    return record


def travel(lake: ClockedTarn, record: Record, draw: random.Random) -> float:
    """Checks random moments of the last week, and returns the median time of a query."""
    seconds = []
    for _ in range(MOMENTS):
        moment_ms = lake.now_ms - draw.randrange(7 * DAY_MS)
        rows = lake.sql(f'FROM "t$at_timestamp_{moment_ms}"', 0)
        if {int(key): int(n) for key, n in rows} != record.rows_at(moment_ms) or len(rows) != KEYS:
            raise WrongResultError(f"time travel to {moment_ms} gave other rows")
        seconds.append(lake.seconds)
    return statistics.median(seconds)


def run(settings: Settings) -> list[Finding]:
    tarn = Job(settings.folder, settings.threads).tarn()
    draw = random.Random(1)
    with clocked(tarn, DAYS + 1) as lake:
        record = live_month(lake, tarn.folder / "warehouse", draw)
        travel_seconds = travel(lake, record, draw)
    expected = sorted(record.rows_at(record.times_ms[-1]).items())
    with engines.start_spark(settings.folder / "spark") as spark:
        readers: list[engines.Reader] = [spark, engines.PyIceberg()]
        for reader in readers:
            if sorted((row["id"], row["n"]) for row in reader.read(tarn.metadata_file("t")).to_pylist()) != expected:
                raise WrongResultError(f"{type(reader).__name__} read other rows")

    second, last = statistics.mean(record.seconds[SAMPLE : 2 * SAMPLE]), statistics.mean(record.seconds[-SAMPLE:])
    week = 7 * COMMITS // DAYS
    print(
        f"\n{COMMITS:,} commits in {DAYS} days\n"
        f"A commit of the second thousand: {second * 1000:.1f} ms\nOf the last: {last * 1000:.1f} ms\n"
        f"Upkeep for each commit of the first week: {statistics.mean(record.upkeep_seconds[:week]) * 1000:.1f} ms\n"
        f"Of the last: {statistics.mean(record.upkeep_seconds[-week:]) * 1000:.1f} ms\n"
        f"Its longest step: {max(record.upkeep_seconds):.1f} s\nTime travel: {travel_seconds * 1000:.0f} ms"
    )
    findings = [
        Finding(targets.MONTH_COMMIT_TIME, last / second),
        Finding(targets.MONTH_METADATA_SIZE, record.metadata_bytes / 1000),
    ]
    levels = zip(*record.days[LEVEL_FROM_DAY - 1 :], strict=True)
    for target, values in zip((targets.MONTH_BYTES, targets.MONTH_FILES, targets.MONTH_MEMORY), levels, strict=True):
        before, after = max(values[: len(values) // 2]), max(values[len(values) // 2 :])
        findings.append(
            Finding(target, after / before, f"{values[0]:,} on day {LEVEL_FROM_DAY}, {values[-1]:,} at last")
        )
    return findings
