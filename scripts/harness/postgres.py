"""PostgreSQL on loopback."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from harness.paths import installed
from harness.servers import HOST, free_port, running


def _command(program: str, *arguments: str) -> list[str]:
    # PostgreSQL does not run as root, as a container's only user often is.
    as_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    return [*as_user, str(installed("TARN_PEERS") / "bin" / program), *arguments]


class Postgres:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.port = str(free_port())
        self._running = ExitStack()
        self.uri = f"postgresql://tarn@{HOST}:{self.port}/postgres"
        subprocess.run(
            _command("initdb", "-D", str(folder / "data"), "-U", "tarn", "-E", "UTF8", "--no-sync"),
            check=True,
            capture_output=True,
        )

    def new_catalog(self) -> str:
        return f"{self.uri}?schema=c{uuid4().hex}"

    def sql(self, script: str) -> str:
        """What psql prints for it, with no headings."""
        command = _command("psql", "-qAtX", "-v", "ON_ERROR_STOP=1", self.uri)
        done = subprocess.run(command, input=script, capture_output=True, encoding="utf-8", check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def start(self) -> None:
        def ready() -> bool:
            return (
                subprocess.run(
                    _command("pg_isready", "-q", "-h", HOST, "-p", self.port, "-U", "tarn"), check=False
                ).returncode
                == 0
            )

        command = _command("postgres", "-D", "data", "-h", HOST, "-p", self.port, "-k", "", "--wal-level=logical")
        server = self._running.enter_context(running(command, self._folder / "postgres.log", ready))
        self._running.callback(server.send_signal, signal.SIGQUIT)

    def crash(self) -> None:
        """Stops it with no checkpoint, and breaks every connection."""
        self._running.close()


@contextmanager
def start_postgres(folder: Path) -> Iterator[Postgres]:
    postgres = Postgres(folder)
    postgres.start()
    try:
        yield postgres
    finally:
        postgres.crash()
