"""Runs the `$` commands of the README and the pages with samples, and looks for the output shown."""
import os
import re
import shutil

import pytest

from harness import BUILD, ROOT, SAMPLES

pytestmark = pytest.mark.frameworks

NAMES = ["out-of-memory", "growing", "slow", "how-many-fit", "ci", "production", "gate", "calls", "recording"]
PAGES = ["README.md", *(f"doc/{name}.md" for name in NAMES)]
EXAMPLE = re.compile(r"^    \$ (.*)\n((?:    (?!\$ ).*\n)*)", re.M)
# These differ from run to run: pids, rates, times, and how often racing threads empty a cache.
VARYING = re.compile(r"(?<=pid )\d+|\+[\d.]+ \w+/s|\b[\d.]+ (?:ns|us|ms|s|min|h)\b"
                     r"|(?:under )?[\d.]+% of the run|(?<=gc-loop: )\d+ cycles .* again")


def first_missing_line(shown, printed):
    """The lines must be printed in the order shown. One that ends in "..." need only begin so."""
    rest = iter(VARYING.sub("*", printed).splitlines())
    for line in shown:
        wanted = VARYING.sub("*", line)
        pattern = re.escape(wanted.removesuffix("...")) + ".*" * wanted.endswith("...")
        if wanted.strip() != "..." and not any(re.fullmatch(pattern, got) for got in rest):
            return line
    return None


def allowed_statuses(shown):
    """A verdict that is shown decides. Other output may end on a finding, or on the sample's own failure."""
    last = shown[-1] if shown else "PASS"
    return {"PASS": (0,), "FAIL": (1,), "INCO": (3,)}.get(last[:4], (0, 1))


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_print_what_the_page_shows(rig, page):
    shutil.copytree(ROOT / "samples", rig.path / "samples")
    for name, target in ("build", BUILD), ("tests", ROOT / "tests"), ("app", SAMPLES / "decode_fixed"):
        (rig.path / name).symlink_to(target)
    examples = EXAMPLE.findall((ROOT / page).read_text())
    assert examples
    for command, output in examples:
        result = rig.run("bash", "-c", f"exec 2>&1; {command}", PATH=f"{BUILD}:{os.environ['PATH']}")
        shown = [line[4:] for line in output.splitlines()]
        assert first_missing_line(shown, result.stdout) is None, f"{command}\n{result.stdout}"
        assert result.returncode in allowed_statuses(shown), f"{command}\n{result.stdout}"


@pytest.mark.parametrize("printed, missing", [
    ("growing: 2 MiB, +3 GiB/s\n  other\nFAIL: 2 MiB", None),
    ("growing: 4 MiB, +3 GiB/s\nFAIL: 2 MiB", "growing: 2 MiB, +1 KiB/s"),
    ("FAIL: 2 MiB\ngrowing: 2 MiB, +3 GiB/s", "FAIL: ..."),
])
def test_output_that_differs_is_noticed(printed, missing):
    assert first_missing_line(["growing: 2 MiB, +1 KiB/s", "...", "FAIL: ..."], printed) == missing
