"""Runs the `tarn` program."""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness.paths import BINARY, BUILD

Row = dict[str, Any]

# With these, no SDK looks for a credential on the network.
NO_CLOUD = {
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "STORAGE_EMULATOR_HOST": "none://",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "none",
    "AWS_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


class TarnError(RuntimeError):
    """The program ended with a status other than 0."""


def literal(text: object) -> str:
    """`text` as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def parse_results(stdout: str) -> list[list[Row]]:
    """Each result that `--format json` printed. Fractions keep all their digits."""
    return [json.loads(line, parse_float=Decimal) for line in stdout.split("\n") if line]


def parse_times(stderr: str) -> list[float]:
    """Each statement's seconds, as `--timer` printed them."""
    return [float(seconds) for seconds in re.findall(r"^Time: ([\d.]+) s$", stderr, re.MULTILINE)]


def environment(**variables: str) -> dict[str, str]:
    """This process's environment, less the user's own settings, so that nothing reaches their lake or cloud."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("TARN_", "AWS_", "AZURE_", "GOOGLE_"))
    }
    return (
        kept | NO_CLOUD | {"XDG_CACHE_HOME": str(BUILD / "cache"), "XDG_CONFIG_HOME": str(BUILD / "config")} | variables
    )


def run(
    *arguments: str | Path, cwd: Path, stdin: str = "", variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs the program with exactly these arguments, whatever its exit status."""
    env = environment(**(variables or {}))
    return subprocess.run(
        [BINARY, *arguments], cwd=cwd, env=env, input=stdin, capture_output=True, encoding="utf-8", check=False
    )


def run_sql_files(files: Iterable[Path], variables: Mapping[str, str]) -> str:
    """Runs SQL-file tests, and returns their failures."""

    def failures(file: Path) -> str:
        command = [BINARY.with_name("tarn_sql_runner"), file]
        done = subprocess.run(command, env=environment(**variables), capture_output=True, text=True, check=False)
        return f"{file} failed: {done.stderr}" if done.returncode != 0 else ""

    with ThreadPoolExecutor(3) as pool:
        return "".join(pool.map(failures, files))


@dataclass(frozen=True)
class Tarn:
    """Runs commands in `folder`, on the warehouse inside it. Each call is a new process."""

    folder: Path
    options: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)

    def with_options(self, *options: str) -> "Tarn":
        return replace(self, options=self.options + options)

    def attempt(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        self.folder.mkdir(parents=True, exist_ok=True)
        return run(*self.options, *arguments, cwd=self.folder, stdin=stdin, variables=self.variables)

    def run(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """As `attempt`, but raises TarnError on failure."""
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode != 0:
            raise TarnError(f"tarn ended with status {done.returncode}: {done.stderr}")
        return done

    def start(self, *arguments: str | Path) -> subprocess.Popen[str]:
        """Leaves it running, with a pipe for each stream."""
        self.folder.mkdir(parents=True, exist_ok=True)
        pipe, env = subprocess.PIPE, environment(**self.variables)
        return subprocess.Popen(
            [BINARY, *self.options, *arguments],
            cwd=self.folder,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        )

    def ingest(self, *arguments: str | Path, stdin: str = "") -> Row:
        """Its totals."""
        return parse_results(self.run("--format", "json", "ingest", *arguments, stdin=stdin).stdout)[0][0]

    def script(self, *statements: str) -> subprocess.CompletedProcess[str]:
        """Runs the statements in one session, with output for `parse_results` and `parse_times`."""
        return self.run("sql", "--format", "json", "--timer", stdin="".join(f"{sql}\n;\n" for sql in statements))

    def sql(self, *statements: str) -> list[Row]:
        """Runs the statements in one session, and returns the last result, if there is one."""
        results = parse_results(self.script(*statements).stdout)
        return results[-1] if results else []

    def value(self, query: str) -> Any:  # noqa: ANN401
        """The only value of the query's only row."""
        [row] = self.sql(query)
        [value] = row.values()
        return value

    def location(self, table: str) -> Path:
        uri = self.value(f"""SELECT value FROM "{table}$properties" WHERE key = 'location'""")
        return Path(uri.removeprefix("file://"))

    def metadata_file(self, table: str) -> Path:
        """The table's current metadata file, found as other engines find it."""
        folder = self.location(table) / "metadata"
        return folder / f"{(folder / 'version-hint.text').read_text()}.metadata.json"

    def metadata_uri(self, table: str) -> str:
        """The same as the catalog records it, in any storage."""
        return str(self.sql(f'SELECT file FROM "{table}$metadata_log_entries"')[-1]["file"])

    def snapshot_id(self, table: str) -> int:
        return int(self.sql(f'SELECT snapshot_id FROM "{table}$history"')[-1]["snapshot_id"])
