"""Runs the manual's commands, SQL and Python, and follows its links.

The tutorial and each guide run from top to bottom in one folder, and a `text` block in them is what the command before
it must print. On the other pages, each block runs by itself on a fresh lake.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

import pytest
from stage import PEOPLE, Stage, set_up_lake

from harness.paths import BINARY, ROOT, installed
from harness.rest import serve
from harness.servers import HOST, make_certificate, running
from harness.tarn import Tarn, environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
WALKTHROUGHS = [TUTORIAL, *sorted((ROOT / "docs/guides").glob("*.md"))]
POSTGRES_URL = f"postgresql://{HOST}:8183/lake"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BLOCKS = [
    pytest.param(language, text, id=f"{page.stem}-{number}")
    for page in PAGES
    if page not in WALKTHROUGHS
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text()))
    if language in ("sh", "sql", "python")
]
# What a block that has this text needs first.
PREPARATIONS = {
    "CREATE SCHEMA shop": "DROP SCHEMA shop CASCADE",
    "CREATE TABLE shop.orders (id BIGINT PRIMARY": "DROP TABLE shop.orders",
    "tarn ingest shop.orders changes.csv": "DROP TABLE shop.orders",
    "tarn import shop.orders": "DROP TABLE shop.orders",
    "--sort-by id": "DROP TABLE shop.orders",
    "tour.sql": "DROP TABLE shop.orders",
    "VERSION AS OF 'month_end'": "ALTER TABLE shop.orders CREATE TAG month_end",
    "--from aws": "CREATE CATALOG aws TYPE glue (region = 'us-east-1')",
    "--engine spark": ";".join(f"INSERT INTO shop.orders (id) VALUES ({n})" for n in range(5)),
}


@pytest.fixture(scope="module")
def stage(tmp_path_factory, s3):
    made = Stage(tmp_path_factory.mktemp("stage"), s3)
    with made.running:
        yield made


def commands(text):
    """A command goes on until its quotes close, and its here-document ends."""
    command = ""
    for line in text.replace("\\\n", "").splitlines():
        command += line + "\n"
        if "<<'EOF'" in command and line != "EOF":
            continue
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        if words:
            yield command, words
        command = ""


def with_stand_ins(text, stage, tarn):
    for named, stand_in in stage.stand_ins(tarn).items():
        if named in text:
            text = text.replace(named, stand_in())
    assert set(
        re.findall(r"(?:https?|grpc|thrift|kafka|spark|postgres|postgresql|mysql)://(?:\w+@)?([^:/'\s]+)", text)
    ) <= {HOST}
    return text


class Terminal:
    def __init__(self, tarn, background):
        self.tarn, self.folder, self.variables, self.background = tarn, tarn.folder, dict(tarn.variables), background
        (self.folder / "bin").mkdir()
        (self.folder / "bin/tarn").symlink_to(BINARY)
        self.variables["PATH"] = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        (self.folder / "bin/psql").symlink_to(installed("TARN_PEERS") / "bin/psql")
        self.replacements, self.server_url, self.printed = {}, None, ""

    def serve(self, *options):
        """As in a terminal of its own, and on a free port of loopback whatever the example says."""
        options = [re.sub(r".*:818[23]$", f"{HOST}:0", option) for option in options]
        if "--listen" in options:
            at = options.index("--listen")
            del options[at : at + 2]
        if "--tls-cert" in options:
            make_certificate(self.folder)
        server = self.background.enter_context(serve(self.tarn, *options))
        self.replacements = {
            f"http://{HOST}:8181": server.url,
            POSTGRES_URL: server.postgres_url,
            "tarn_…": server.token,
        }
        self.server_url = server.url

    def replaced(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return text

    def run(self, text):
        for written, _ in commands(text):
            command = self.replaced(written)
            self.run_one(command, shlex.split(command, comments=True))

    def run_one(self, command, words):
        if words[0] == "export":
            self.variables |= dict(word.split("=", 1) for word in words[1:])
        elif words[:2] == ["tarn", "serve"]:
            self.serve(*words[2:])
        elif any(word.startswith(("--watch", "kafka://", "table:")) for word in words):
            log = self.folder / f"{len(command)}.log"
            with running([BINARY, *words[1:]], log, lambda: "Committed" in log.read_text(), self.variables):
                pass
        else:
            # The suite itself is run by make, so make only says what it would do.
            script = command.replace("make", "make --dry-run", words[0] == "make")
            folder = ROOT if words[0] == "make" or "simulator" in words[0] else self.folder
            # With no catalog named, tarn connect would ask port 8181.
            default = {"TARN_CATALOG": self.server_url} if words[:2] == ["tarn", "connect"] else {}
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", script],
                cwd=folder,
                env=environment(**default | self.variables),
                input="",
                capture_output=True,
                text=True,
                check=False,
                timeout=300,
            )
            assert done.returncode == 0, command + done.stderr
            self.printed = done.stdout
            if words[:3] == ["tarn", "access", "token"]:
                self.replacements["ALICES_TOKEN"] = re.findall(r"tarn_\w+", done.stdout)[0]


@pytest.mark.parametrize(("language", "text"), BLOCKS)
def test_example(tmp_path, s3, stage, language, text):
    variables = s3.variables | {"TARN_KEY_FOLDER": str(tmp_path / "keys")}
    tarn = Tarn(tmp_path, variables=variables | ({"AWS_ENDPOINT_URL_GLUE": stage.glue} if "glue" in text else {}))
    set_up_lake(tarn)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    tarn.sql(*([PEOPLE] if language == "sql" else []), *(sql for cue, sql in PREPARATIONS.items() if cue in text))
    text = with_stand_ins(text, stage, tarn)
    if language == "sql":
        tarn.run("sql", "-c", text)
    elif language == "python":
        with serve(tarn, "--auth") as server:
            program = text.replace("TOKEN", server.token).replace(f"grpc://{HOST}:8182", server.flight_url)
            command = [sys.executable, "-c", program.replace(POSTGRES_URL, server.postgres_url)]
            subprocess.run(command, cwd=tmp_path, env=environment(), check=True)
    else:
        with ExitStack() as background:
            shell = Terminal(tarn, background)
            if f"--catalog http://{HOST}:8181" in text and "tarn serve" not in text:
                shell.serve()
            shell.run(text)


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.stem)
def test_walkthrough(tmp_path, s3, stage, page):
    tarn = Tarn(tmp_path, variables=s3.variables)
    if page != TUTORIAL:
        set_up_lake(tarn)
    blocks = "\n".join(block[0] for block in BLOCK.finditer(page.read_text()))
    with ExitStack() as background:
        shell = Terminal(tarn, background)
        for language, text in BLOCK.findall(with_stand_ins(blocks, stage, tarn)):
            if language == "sh":
                shell.run(text)
            elif language == "python":
                subprocess.run([sys.executable, "-c", shell.replaced(text)], env=environment(), check=True)
            elif language == "text":
                assert shell.printed == text
            else:
                assert language in ("properties", "toml")


def test_readme_lists_every_page():
    listed = {ROOT / path for path in re.findall(r"\]\((docs/[^)#]*\.md)\)", PAGES[0].read_text())}
    assert listed == set(PAGES[1:])


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], path
