"""Refreshes two materialized views after a thousandth of the rows of `store_sales` at scale 10 have changed."""

import statistics
from collections import defaultdict

import targets
from harness import tpcds
from harness.tarn import Tarn, parse_times
from measure import Finding, Job, Settings, WrongResultError

CHANGED_ROWS = 28_800
ROWS_PER_TICKET = 12
VIEWS = {
    "grouped": """SELECT d_date, i_category, sum(ss_net_paid) AS paid, count(*) AS sales FROM store_sales
        JOIN date_dim ON ss_sold_date_sk = d_date_sk JOIN item ON ss_item_sk = i_item_sk GROUP BY ALL""",
    "latest": "FROM store_sales QUALIFY row_number() OVER (PARTITION BY ss_ticket_number ORDER BY ss_item_sk DESC) = 1",
}

type Times = dict[tuple[str, str], float]


def change(tarn: Tarn, *, is_scattered: bool, salt: int) -> None:
    """Inserts, updates and deletes a third of the rows each, among the latest tickets or all over the table."""
    [[last, rows]] = (row.values() for row in tarn.sql("SELECT max(ss_ticket_number), count(*) FROM store_sales"))
    chosen = f"ss_ticket_number > {last} - {CHANGED_ROWS // ROWS_PER_TICKET} AND ss_ticket_number % 3"
    if is_scattered:
        chosen = f"hash(ss_ticket_number, ss_item_sk, {salt}) % (3 * {rows} // {CHANGED_ROWS})"
    tarn.sql(
        f"UPDATE store_sales SET ss_net_paid = ss_net_paid + 1 WHERE {chosen} = 0",
        f"DELETE FROM store_sales WHERE {chosen} = 1",
        f"""INSERT INTO store_sales SELECT * REPLACE ({last} + 1 + (row_number() OVER () // {ROWS_PER_TICKET})
            AS ss_ticket_number) FROM (FROM store_sales LIMIT {CHANGED_ROWS // 3})""",
    )


def refresh(tarn: Tarn, view: str, option: str = "") -> tuple[float, object]:
    """Returns the time that a new process takes over the statement, and a checksum of the view's rows."""
    [seconds] = parse_times(tarn.script(f"REFRESH MATERIALIZED VIEW {view} {option}").stderr)
    return seconds, tarn.sql(f"SELECT count(*), sum(hash(v)) FROM {view} v")


def measure(settings: Settings, scale: int) -> Times:
    (folder := settings.folder / str(scale)).mkdir()
    tarn = Job(folder, settings.threads).tarn()
    files = tpcds.data(scale, ["store_sales", "date_dim", "item"])
    tarn.sql(
        *(tpcds.load_statement(table, file, partitioned=False) for table, file in files.items()),
        *(f"CREATE MATERIALIZED VIEW {view} AS {query}" for view, query in VIEWS.items()),
    )
    times = defaultdict(list)
    for kind in ("recent", "scattered"):
        for salt in range(settings.rounds):
            change(tarn, is_scattered=kind == "scattered", salt=salt)
            for view in VIEWS:
                (seconds, rows), (rebuild_seconds, rebuilt) = refresh(tarn, view), refresh(tarn, view, "FULL")
                if rows != rebuilt:
                    raise WrongResultError(f"the view {view} differs from a rebuild")
                times[view, kind].append(seconds)
                times[view, "rebuild"].append(rebuild_seconds)
    medians = {key: statistics.median(seconds) for key, seconds in times.items()}
    print(
        f"\nScale {scale}", *(f"{view}, {kind}: {it:.3f} s" for (view, kind), it in sorted(medians.items())), sep="\n"
    )
    return medians


def run(settings: Settings) -> list[Finding]:
    small, large = measure(settings, 1), measure(settings, 10)
    findings = []
    for kind in ("recent", "scattered"):
        for view, target in (("grouped", targets.GROUPED_REFRESH_TIME), ("latest", targets.LATEST_REFRESH_TIME)):
            note = f"{view}, {kind} changes"
            findings.append(Finding(target, large[view, kind] / large[view, "rebuild"], note))
            findings.append(Finding(targets.REFRESH_SCALING_TIME, large[view, kind] / small[view, kind], note))
    return findings
