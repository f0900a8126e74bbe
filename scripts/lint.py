"""Checks the format and lints of all code. `make lint`, `make check` and `make format` run it."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from tempfile import NamedTemporaryFile

import layers

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ["TARN_TOOLCHAIN"]) / "bin"
NODE_MODULES = Path(os.environ["TARN_PEERS"]) / "node/node_modules"
PASSED = Path(os.environ["TARN_CACHE"]) / "clang-tidy"
PRELUDE = ROOT / "scripts/clang_prelude.h"
BATCH_FILES = 40


def run(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def run_node(program: str, *arguments: str) -> bool:
    path = f"{NODE_MODULES.parents[1] / 'bin'}:{os.environ['PATH']}"
    return run("env", f"PATH={path}", f"NODE_PATH={NODE_MODULES}", NODE_MODULES / ".bin" / program, *arguments)


def compile_flags(command: str) -> list[str]:
    """The flags of a compile command, less its files and GCC's precompiled header, which clang cannot read."""
    flags: list[str] = []
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word in ("-o", "-c", "-include"):
            next(words)
        elif not word.startswith("-W") and word != "-fpch-preprocess":
            flags.append(word)
    return flags


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    mark: Path  # It exists once the file has passed with the same contents, headers, flags and checks.

    @property
    def names(self) -> set[str]:
        """Roughly those that it declares at the top level."""
        found = re.findall(
            r"^(?:(?:class|struct) (\w+)|\w[^=({\n]*?[ *&](\w+) ?[=({;])", self.path.read_text(), re.MULTILINE
        )
        return {kind or other for kind, other in found} - {"tarn"}


def compile_commands() -> list[dict[str, str]]:
    """One for each source file. The build compiles several as one, through a file that includes them."""
    commands = []
    for entry in json.loads((ROOT / "build/release/compile_commands.json").read_text()):
        files = [entry["file"]]
        if "/Unity/" in entry["file"]:
            files = re.findall(r'^#include "(.*)"', Path(entry["file"]).read_text(), re.MULTILINE)
        commands += [entry | {"file": file} for file in files if file.endswith(".cc")]
    return commands


@cache
def own_headers(path: Path) -> frozenset[Path]:
    """Those of this project that the file includes, directly or not. The compiler would take minutes for all."""
    found = set()
    for name in re.findall(r'^#include ["<]((?:tarn|tests)/.*)[">]', path.read_text(), re.MULTILINE):
        header = next(file for folder in ("src", "include", "") if (file := ROOT / folder / name).exists())
        found |= {header, *own_headers(header)}
    return frozenset(found)


def describe(entry: dict[str, str]) -> Source:
    flags, file = compile_flags(entry["command"]), Path(entry["file"])
    digest = hashlib.sha256(f"{TOOLS} {flags}".replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", file, *sorted(own_headers(file))]:
        digest.update(path.read_bytes())
    return Source(file, tuple(flags), PASSED / digest.hexdigest())


def in_batches(sources: list[Source]) -> list[list[Source]]:
    """Most of a file's time goes on its headers, so files whose names do not clash are checked as one."""
    batches: list[tuple[list[Source], set[str]]] = []
    for source in sources:
        names = source.names
        fitting = (each for each in batches if each[0][0].flags == source.flags and not each[1] & names)
        batch = next((each for each in fitting if len(each[0]) < BATCH_FILES), None)
        if batch is None:
            batches.append(([source], names))
        else:
            batch[0].append(source)
            batch[1].update(names)
    return [files for files, _ in batches]


def clang_tidy(path: Path, flags: tuple[str, ...]) -> str:
    """Its complaints."""
    target = "x86_64-conda-linux-gnu"
    system = [f"--target={target}", f"--gcc-toolchain={TOOLS.parent}", f"--sysroot={TOOLS.parent / target / 'sysroot'}"]
    command = [str(TOOLS / "clang-tidy"), "--quiet", str(path), "--", *flags, *system, "-include", str(PRELUDE)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return (result.stdout or result.stderr) if result.returncode != 0 else ""


def tidy(batch: list[Source]) -> None:
    """A file that a batch's complaints point into is judged on its own."""
    if len(batch) == 1:
        if complaints := clang_tidy(batch[0].path, batch[0].flags):
            print(complaints, flush=True)
            return
    else:
        texts = [source.path.read_text() for source in batch]
        with NamedTemporaryFile("w", suffix=".cc", dir=ROOT / "build") as joined:
            joined.write("".join(texts))
            joined.flush()
            complaints = clang_tidy(Path(joined.name), (*batch[0].flags, "-ferror-limit=0"))
        ends = list(accumulate(text.count("\n") for text in texts))
        lines = re.findall(rf"^{re.escape(joined.name)}:(\d+):\d+: error", complaints, re.MULTILINE)
        blamed = {bisect_left(ends, int(line)) for line in lines} or set(range(len(batch)))
        if complaints:
            rest = [source for place, source in enumerate(batch) if place not in blamed]
            for place in blamed:
                tidy([batch[place]])
            # A clash of names, or a complaint about a header, says nothing of the others.
            if rest and ("clang-diagnostic-error" in complaints or len(lines) < complaints.count(": error: ")):
                tidy(rest)
                return
            batch = rest
    for source in batch:
        source.mark.touch()


def tidy_all(files: list[Path]) -> bool:
    """A header is checked through the source file of the same name."""
    PASSED.mkdir(parents=True, exist_ok=True)
    wanted = {str(file.with_suffix(".cc")) for file in files}
    sources = [describe(entry) for entry in compile_commands() if entry["file"] in wanted]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(tidy, in_batches([source for source in sources if not source.mark.exists()])))
    clean = sum(source.mark.exists() for source in sources)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return clean == len(sources)


def layers_hold() -> bool:
    faults = list(layers.faults())
    for fault in faults:
        print(fault)
    return not faults


def git_files(*arguments: str) -> list[Path]:
    listed = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return [ROOT / name for name in listed.splitlines()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite the files in the house format instead")
    parser.add_argument("--changed", action="store_true", help="check only what has changed since the branch left main")
    options = parser.parse_args()
    if options.changed:
        files = git_files("diff", "--name-only", "--diff-filter=d", "--merge-base", "main")
        files += git_files("ls-files", "--others", "--exclude-standard")
    else:
        folders = ("console", "examples", "include", "packaging", "scripts", "src", "tests")
        files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    cpp = [file for file in files if file.suffix in (".cc", ".h")]
    python = (sys.executable, "-m")
    if options.format:
        return 0 if all([not cpp or run(TOOLS / "clang-format", "-i", *cpp), run(*python, "ruff", "format")]) else 1

    results = [layers_hold()]
    if any(file.suffix in (".py", ".toml") for file in files):
        results += [run(*python, "ruff", "format", "--check"), run(*python, "ruff", "check"), run(*python, "mypy")]
    if any(file.is_relative_to(ROOT / "console") for file in files):
        results.append(run_node("eslint", "--config", "console/lint/eslint.config.cjs", "console"))
        results.append(run_node("tsc", "--project", "console/lint"))
    if cpp:
        results += [run(TOOLS / "clang-format", "--dry-run", "--Werror", *cpp), tidy_all(cpp)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
