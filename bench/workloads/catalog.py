"""Measures `tarn serve` on SQLite: loads and commits beside Iceberg's Java server, contention, and planning."""

import random
import re
import statistics
import subprocess
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import targets
from harness import engines
from harness.paths import installed
from harness.rest import RestServer, grant, serve, serve_with_java
from harness.s3 import start_minio
from harness.tarn import Tarn, parse_times
from measure import TARN, Finding, Job, Settings, WrongResultError, timed
from workloads import planning

PEER = "Iceberg's Java server"
SECONDS = 5
COMMITTERS = 4
WRITERS = 8
APPENDS = 160
GRANTS = 10_000

# Each of wrk's threads has one connection, and sets a property of its own table to the next number.
COMMIT_SCRIPT = """
local threads = 0
function setup(thread) thread:set("id", threads); threads = threads + 1 end
local sent = 0
function request()
  sent = sent + 1
  local body = '{"requirements": [], "updates": [{"action": "set-properties", "updates": {"n": "' .. sent .. '"}}]}'
  return wrk.format("POST", "/v1/namespaces/main/tables/c" .. id, {["Content-Type"] = "application/json"}, body)
end
"""


def _wrk(*arguments: str) -> int:
    """The number of requests answered."""
    command = [str(installed("TARN_PEERS") / "bin/wrk"), "-d", f"{SECONDS}s", *arguments]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    if "Non-2xx" in report:
        raise WrongResultError(report)
    return int(re.findall(r"(\d+) requests in", report)[0])


def _loads(server: RestServer) -> float:
    bearer = ["-H", f"Authorization: Bearer {server.token}"] if server.token else []
    return _wrk("-t1", "-c16", *bearer, f"{server.url}/v1/namespaces/main/tables/t") / SECONDS


def _commits(server: RestServer) -> float:
    def versions() -> int:
        files = [server.call("GET", f"namespaces/main/tables/c{n}")["metadata-location"] for n in range(COMMITTERS)]
        return sum(int(Path(file).name.partition("-")[0]) for file in files)

    script = server.log.with_name("commit.lua")
    script.write_text(COMMIT_SCRIPT)
    before = versions()
    answered = _wrk(f"-t{COMMITTERS}", f"-c{COMMITTERS}", "-s", str(script), server.url)
    if versions() - before < answered:
        raise WrongResultError(f"{server.url} lost commits that it acknowledged")
    return answered / SECONDS


def _compare(
    title: str, settings: Settings, servers: Mapping[str, RestServer], measure: Callable[[RestServer], float]
) -> float:
    """The first server's rate against Tarn's. The first round only warms them up."""
    rounds = [{name: measure(server) for name, server in servers.items()} for _ in range(settings.rounds + 1)][1:]
    rates = {name: statistics.median(rates[name] for rates in rounds) for name in servers}
    print(f"\n{title}", *(f"  {name:<34}{rate:>10,.0f} a second" for name, rate in rates.items()), sep="\n", flush=True)
    return rates[next(iter(servers))] / rates[TARN]


def _peak_mib(server: RestServer) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]) / 1024


def run_requests(settings: Settings) -> list[Finding]:
    tarn = Job(settings.folder, settings.threads).tarn()
    with serve(tarn) as ours, serve_with_java(settings.folder) as theirs:
        servers = {PEER: theirs, TARN: ours}
        for server in servers.values():
            server.client(tarn).sql("CREATE TABLE t (id BIGINT)", *["INSERT INTO t VALUES (1)"] * 100)
            for number in range(COMMITTERS):
                server.create_table(f"c{number}")
        return [
            Finding(
                targets.CATALOG_LOADS,
                _compare("Catalog: loads of a table with 100 snapshots", settings, servers, _loads),
            ),
            Finding(targets.CATALOG_COMMITS, _compare("Catalog: commits to four tables", settings, servers, _commits)),
            Finding(targets.CATALOG_MEMORY, _peak_mib(ours), f"the peer: {_peak_mib(theirs):.0f}"),
        ]


def run_access(settings: Settings) -> list[Finding]:
    """The caller has the table through nested groups, which also have all the other grants."""
    with start_minio(settings.folder / "minio") as s3:
        tarn = s3.tarn(settings.folder, s3.new_bucket()).with_options("--threads", str(settings.threads))
        schemas = [f"s{number}" for number in range(GRANTS // 5)]
        tarn.sql("CREATE TABLE t (id BIGINT)", *["INSERT INTO t VALUES (1)"] * 100)
        with serve(tarn) as unguarded, serve(tarn, "--auth") as admin:
            creations = [{"action": "create-namespace", "namespace": [name], "properties": {}} for name in schemas]
            unguarded.call("POST", "tarn/commit", {"changes": creations})
            reader = admin.user("reader")
            tarn.sql(
                "CREATE GROUP a; CREATE GROUP b; ALTER GROUP a ADD reader; ALTER GROUP b ADD a; GRANT SELECT ON t TO b"
            )
            admin.manage(
                *(
                    grant(word, name, "b")
                    for name in schemas
                    for word in ("SELECT", "MODIFY", "ALTER", "DROP", "CREATE")
                )
            )
            if not reader.call("GET", "namespaces/main/tables/t")["storage-credentials"]:
                raise WrongResultError("no credential was vended")
            title = f"Access: loads with a token, {GRANTS:,} grants, vended keys and the audit log"
            return [
                Finding(
                    targets.GUARDED_LOADS,
                    _compare(title, settings, {"With no authentication": unguarded, TARN: reader}, _loads),
                )
            ]


def _append(client: Tarn, table: str, writers: int) -> float:
    client.sql(f"CREATE TABLE {table} (id BIGINT)")
    statements = [f"INSERT INTO {table} FROM range(1000)"] * (APPENDS // writers)
    with ThreadPoolExecutor(writers) as pool:
        seconds, _ = timed(lambda: list(pool.map(lambda _: client.sql(*statements), range(writers))))
    if client.value(f"SELECT count(*) FROM {table}") != 1000 * APPENDS:
        raise WrongResultError(f"{table} lacks rows")
    return seconds


def run_contention(settings: Settings) -> list[Finding]:
    tarn = Job(settings.folder, settings.threads).tarn()
    with serve(tarn) as server:
        rounds = [
            [_append(server.client(tarn), f"t{n}_{writers}", writers) for writers in (1, WRITERS)]
            for n in range(settings.rounds)
        ]
    alone, together = map(statistics.median, zip(*rounds, strict=True))
    print(f"\nContention: {APPENDS} appends take {alone:.2f} s from one writer, {together:.2f} s from {WRITERS}")
    return [Finding(targets.CONTENTION_TIME, together / alone)]


def run_planning(settings: Settings) -> list[Finding]:
    """Each plan on the server has a filter that it has not seen."""
    file = planning.tables()["small"]
    tarn = Job(settings.folder, settings.threads).tarn()
    cold = statistics.median(
        parse_times(tarn.script(planning.QUERY.format(engines.iceberg(file))).stderr)[0] for _ in range(settings.rounds)
    )
    with serve(tarn, "--storage-root", str(file.parents[2])) as server:
        server.call("POST", "namespaces/main/register", {"name": "t", "metadata-location": str(file)})

        def plan(key: int) -> float:
            request = {"filter": {"type": "eq", "term": "c1", "value": key}}
            seconds, result = timed(lambda: server.call("POST", "namespaces/main/tables/t/plan", request))
            if len(result["file-scan-tasks"]) != 1:
                raise WrongResultError(f"the plan for {key} is not one file")
            return seconds

        warm = statistics.median([plan(key) for key in random.Random(1).sample(range(10_000_000), 21)][1:])
    print(f"\nPlanning 100,000 files: {cold * 1000:.0f} ms cold and local, {warm * 1000:.1f} ms warm on the server")
    return [Finding(targets.SERVER_PLANNING_TIME, warm / cold)]
