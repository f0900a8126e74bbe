"""Checks which folders of the source include which, and that no folder has grown too large. The lint runs it."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src/tarn"
MOST_FILES = 32

# Within these libraries a folder may include only those that are listed before it. Folders that are joined by a plus
# may include each other. The folders of any other library are free to include each other.
ORDER_WITHIN = {
    "base": ". threads crypto",
    "capture": ". postgres mysql",
    "catalog": ". encryption rest db+metastore+mount",
    "engine": "duckdb types readers scan keys write conflicts upsert query rewrite",
    "interop": ". delta hudi hive copy",
    "maintenance": ". check",
    "records": ". containers messages debezium",
    "table": ". commit+operations",
}


def usable_libraries() -> dict[str, set[str]]:
    """For each top-level folder, itself and all that the build links it to."""
    usable: dict[str, set[str]] = {}
    build = (SOURCE / "CMakeLists.txt").read_text()
    for name, links in re.findall(r"^(?:tarn_layer\(|target_link_libraries\(tarn_)(\w+) ([^)]*)", build, re.MULTILINE):
        usable[name] = {name}.union(*(usable[link] for link in re.findall(r"\btarn_(\w+)", links)))
    return usable


def rank(file: Path) -> int:
    """The place of a file's folder in its library's order."""
    order = ORDER_WITHIN.get(file.parts[0])
    if order is None:
        return 0
    folder = str(file.parent.relative_to(file.parts[0]))
    return [folder in group.split("+") for group in order.split()].index(True)


def faults() -> Iterator[str]:
    usable = usable_libraries()
    files = sorted(path.relative_to(SOURCE) for path in SOURCE.rglob("*") if path.suffix in (".cc", ".h"))
    for folder, count in Counter(file.parent for file in files).items():
        if count > MOST_FILES:
            yield f"src/tarn/{folder} has {count} files, and may have {MOST_FILES}; give a part of it its own folder"
    for file in files:
        for header in map(Path, re.findall(r'^#include "tarn/(.*/.*)"', (SOURCE / file).read_text(), re.MULTILINE)):
            library = header.parts[0]
            if library not in usable[file.parts[0]] or (library == file.parts[0] and rank(header) > rank(file)):
                yield f"src/tarn/{file} may not include {header}; see the layers in docs/architecture.md"
