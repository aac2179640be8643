"""Fails if the folders of a part include each other in a cycle: folder_cycles.py PART...

A folder's subfolders belong to it, and the files at the top of a part count as one more folder.
"""
import graphlib
import os
import re
import sys
from pathlib import Path

SOURCE_SUFFIXES = {".c", ".h", ".S", ".def"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')

# For each folder, the folders that it includes, each with one line that does so.
Graph = dict[str, dict[str, str]]


def folder_of(part: Path, path: Path) -> str:
    names = path.relative_to(part).parts
    return f"{part.name}/{names[0]}/" if len(names) > 1 else f"{part.name}/"


def resolve(part: Path, source: Path, name: str) -> Path | None:
    """Looks where the compiler does: beside the source, then from the top of the part."""
    for base in (source.parent, part):
        path = Path(os.path.normpath(base / name))
        if path.is_file():
            return path if path.is_relative_to(part) else None
    return None


def read_graph(part: Path) -> Graph:
    graph: Graph = {}
    for source in sorted(path for path in part.rglob("*") if path.suffix in SOURCE_SUFFIXES):
        folder = folder_of(part, source)
        included = graph.setdefault(folder, {})
        for number, line in enumerate(source.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            target = resolve(part, source, match[1]) if match else None
            if target and folder_of(part, target) != folder:
                place = source.relative_to(part.parent)
                included.setdefault(folder_of(part, target), f"{place}:{number}: {line.strip()}")
    return graph


def describe_cycle(graph: Graph) -> str | None:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        folders = error.args[1][::-1]
        lines = [graph[folder][included] for folder, included in zip(folders, folders[1:])]
        return "\n  ".join([f"folders include each other: {' -> '.join(folders)}", *lines])
    return None


def main(parts: list[str]) -> int:
    status = 0
    for part in parts:
        graph = read_graph(Path(part).resolve())
        problem = describe_cycle(graph) if graph else f"{part} has no sources"
        if problem:
            print(problem, file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
