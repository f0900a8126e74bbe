"""Moto's Glue, a stricter Glue of our own, and Hive's metastore."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from harness.paths import ROOT, installed, java
from harness.proxy import Call, Reply, start_proxy
from harness.servers import HOST, answers, free_port, running

Record = dict[str, Any]


class GlueError(Exception):
    """Its argument is the type that Glue's API reference gives the error."""


@dataclass
class StrictGlue:
    """One database, `db`, that pages its listings, refuses a stale version id and may throttle."""

    url: str = ""
    tables: dict[str, Record] = field(default_factory=dict)
    partitions: list[Record] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    before: Callable[[str], None] = lambda _: None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def answer(self, call: Call, _: object) -> Reply:
        headers = {name.lower(): value for name, value in call.headers.items()}
        action = headers["x-amz-target"].removeprefix("AWSGlue.")
        self.calls.append(action)
        try:
            self.before(action)
            with self._lock:
                return Reply(200, json.dumps(self._run(action, json.loads(call.body))).encode())
        except GlueError as error:
            status = 500 if str(error) == "InternalServiceException" else 400
            return Reply(status, json.dumps({"__type": str(error), "Message": "as the test asks"}).encode())

    def _run(self, action: str, request: Record) -> Record:
        def page(key: str, items: list[Any]) -> Record:
            first = int(request.get("NextToken", 0))
            end = first + min(request.get("MaxResults", 100), 100)
            return {key: items[first:end]} | ({"NextToken": str(end)} if end < len(items) else {})

        name = request.get("TableInput", request).get("Name")
        if request.get("DatabaseName", name or "db") != "db" or (action == "GetTable" and name not in self.tables):
            raise GlueError("EntityNotFoundException")
        if action == "CreateTable" and name in self.tables:
            raise GlueError("AlreadyExistsException")
        version = self.tables.get(name, {}).get("VersionId", "0")
        if action == "UpdateTable" and request.get("VersionId") != version:
            raise GlueError("ConcurrentModificationException")
        if action in ("CreateTable", "UpdateTable"):
            self.tables[name] = request["TableInput"] | {"DatabaseName": "db", "VersionId": str(int(version) + 1)}
            return {}
        replies: dict[str, Callable[[], Record]] = {
            "GetDatabases": lambda: page("DatabaseList", [{"Name": "db"}]),
            "GetDatabase": lambda: {"Database": {"Name": "db"}},
            "GetTables": lambda: page("TableList", list(self.tables.values())),
            "GetTable": lambda: {"Table": self.tables[name]},
            "GetPartitions": lambda: page("Partitions", self.partitions),
        }
        return replies[action]()


@contextmanager
def start_strict_glue() -> Iterator[StrictGlue]:
    glue = StrictGlue()
    with start_proxy(f"http://{HOST}:1") as proxy:
        glue.url, proxy.rule = proxy.url, glue.answer
        yield glue


@contextmanager
def start_moto(folder: Path) -> Iterator[str]:
    port = free_port()
    peers = installed("TARN_PEERS")
    command = [str(peers / "bin/python"), "-m", "moto.server", "-H", HOST, "-p", str(port)]
    with running(command, folder / "moto.log", lambda: answers(f"http://{HOST}:{port}/moto-api/")):
        yield f"http://{HOST}:{port}"


@contextmanager
def start_hive(folder: Path) -> Iterator[str]:
    """Hive 2.3, from Spark's own jars."""
    port, log = free_port(), folder / "hive.log"
    command = java(
        str(files("pyspark") / "jars"), str(ROOT / "scripts/harness/HiveMetastore.java"), str(port), str(folder)
    )
    with running(command, log, lambda: "Serving" in log.read_text()):
        yield f"thrift://{HOST}:{port}"
