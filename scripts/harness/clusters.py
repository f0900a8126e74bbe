"""Starts Flink, Trino and a Spark cluster on loopback."""

import json
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from subprocess import Popen
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness.paths import ROOT, installed, java
from harness.servers import HOST, free_port, running


def _java_variables() -> dict[str, str]:
    home = installed("TARN_PEERS") / "lib/jvm"
    return {"JAVA_HOME": str(home), "PATH": f"{home / 'bin'}:/usr/bin:/bin", "SPARK_LOCAL_IP": HOST}


@contextmanager
def start_flink(folder: Path, script: str, variables: dict[str, str]) -> Iterator[Popen[bytes]]:
    """The process ends when its statements have."""
    folder.mkdir(parents=True)
    (folder / "job.sql").write_text(script)
    opened = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("nio", "util", "lang")]
    command = java("flink", *opened, str(ROOT / "scripts/harness/FlinkSql.java"), "job.sql")
    with running(command, folder / "flink.log", lambda: True, variables) as process:
        yield process


@contextmanager
def start_spark_cluster(folder: Path, variables: dict[str, str], workers: int = 2) -> Iterator[str]:
    """Gives the master's URL."""
    port = free_port()
    master = f"spark://{HOST}:{port}"
    home = str(files("pyspark"))
    variables = variables | _java_variables() | {"SPARK_HOME": home}
    with ExitStack() as stack:

        def start(name: str, program: str, arguments: list[str], sign_of_life: str) -> None:
            log = folder / f"{name}.log"
            command = [
                f"{home}/bin/spark-class",
                f"org.apache.spark.deploy.{program}",
                "--host",
                HOST,
                "--webui-port",
                str(free_port()),
                *arguments,
            ]
            stack.enter_context(running(command, log, lambda: sign_of_life in log.read_text(), variables))

        start("master", "master.Master", ["--port", str(port)], "ALIVE")
        for number in range(workers):
            start(
                f"worker-{number}",
                "worker.Worker",
                ["-c", "1", "-m", "2g", "-d", f"work-{number}", master],
                "Successfully registered",
            )
        yield master


def spark_sql_command(master: str) -> str:
    """A shell command that starts spark-sql on that cluster, with Iceberg."""
    home, jars = files("pyspark"), installed("TARN_PEERS") / "jars/spark/*"
    variables = [f"{name}={value}" for name, value in (_java_variables() | {"SPARK_HOME": str(home)}).items()]
    settings = {
        "driver.extraClassPath": jars,
        "executor.extraClassPath": jars,
        "driver.host": HOST,
        "ui.enabled": False,
    }
    options = [word for name, value in settings.items() for word in ("--conf", f"spark.{name}={value}")]
    return shlex.join(["env", *variables, f"{home}/bin/spark-sql", "--master", master, *options])


@dataclass(frozen=True)
class Trino:
    url: str

    def sql(self, statement: str) -> list[list[Any]]:
        rows: list[list[Any]] = []
        request: Request | None = Request(f"{self.url}/v1/statement", statement.encode(), {"X-Trino-User": "tarn"})
        while request:
            with build_opener(ProxyHandler({})).open(request, timeout=300) as response:
                page = json.load(response)
            if "error" in page:
                raise RuntimeError(page["error"]["message"])
            rows += page.get("data", [])
            request = Request(page["nextUri"], headers={"X-Trino-User": "tarn"}) if "nextUri" in page else None
        return rows

    def is_ready(self) -> bool:
        try:
            return bool(self.sql("SELECT node_id FROM system.runtime.nodes"))
        except (OSError, RuntimeError):
            time.sleep(1)
            return False


@contextmanager
def start_trino(folder: Path, catalog: str, variables: dict[str, str]) -> Iterator[Trino]:
    """`catalog` is the properties of its catalog `lake`."""
    home = installed("TARN_PEERS") / "opt/trino-server"
    port = free_port()
    trino = Trino(f"http://{HOST}:{port}")
    (folder / "etc/catalog").mkdir(parents=True)
    # Loading every plugin takes most of Trino's start.
    (folder / "plugins").mkdir()
    (folder / "plugins/iceberg").symlink_to(home / "plugin/iceberg")
    for name, text in {
        "catalog/lake.properties": catalog,
        "config.properties": f"http-server.http.port={port}\ndiscovery.uri={trino.url}\nplugin.dir={folder}/plugins\n",
        "node.properties": f"node.environment=test\nnode.bind-ip={HOST}\nnode.internal-address={HOST}\n",
        "jvm.config": "-Xmx2G\n-XX:TieredStopAtLevel=1\n-Djdk.attach.allowAttachSelf=true\n",
    }.items():
        (folder / "etc" / name).write_text(text)
    command = [
        sys.executable,
        str(home / "bin/launcher.py"),
        "run",
        "--etc-dir",
        str(folder / "etc"),
        "--data-dir",
        str(folder / "data"),
    ]
    with running(command, folder / "trino.log", trino.is_ready, variables | _java_variables()):
        yield trino
