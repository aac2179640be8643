"""Compares recorded stacks with those that Go's own runtime found for tests/programs/cgo_caller.go."""

from harness import ROOT, line_of, need

SOURCE = ROOT / "tests/programs/cgo_caller.go"


def build_go(work, driver, *flags, **variables):
    work.run(need("go"), "build", *flags, "-o", "app", SOURCE, status=0, timeout=300, HOME=work.path,
             GOCACHE=work.path / "cache", CGO_ENABLED=1, CGO_LDFLAGS=f"{driver} -Wl,-rpath,{driver.parent}",
             **variables)


def recorded_and_expected(work, output):
    """Returns two lists with a row for each block: its size, and then the lines of its stack."""
    # Go's runtime shows neither the C function in that file nor the wrapper that a go statement gets.
    hidden = line_of(SOURCE, "return cuMemAlloc_v2"), line_of(SOURCE, "}(i % 8)")

    def lines_in(stack):
        lines = [frame["line"] for frame in stack if (frame["file"] or "").endswith(SOURCE.name)]
        return [line for line in lines if line not in hidden]

    expected = [[int(word) for word in line.split()] for line in output.splitlines()]
    recorded = [[e["bytes"], *lines_in(e["stack"])] for e in work.events() if e["event"] == "allocate"]
    assert len(expected) == 4002
    return sorted(recorded), sorted(expected)
