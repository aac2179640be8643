"""No output holds a character that a terminal or an editor would obey."""

import gzip
import unicodedata

import pytest

from harness import MIB, top
from synthetic import Trace

# Unicode's Bidi_Control property, and every control and line separator but NUL.
OBEYED = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069" + "".join(
    chr(code) for code in range(1, 0x3000) if unicodedata.category(chr(code)) in ("Cc", "Zl", "Zp")
)
OUTPUTS = [
    "check",
    "check --gen-suppressions",
    "check --write-baseline out -o report",
    "check --format junit",
    "check --format markdown",
    "summary",
    "dump",
    "export --format folded",
    "export --format csv",
]


def leak_in(work, *functions):
    trace = Trace(argv=(OBEYED,), host=OBEYED)
    for function in functions:
        trace.allocate(MIB, (f"{function}:7", "main:1"), thread=OBEYED)
    trace.record(8, 0, OBEYED)
    trace.write(work.path / "trace.bin")


@pytest.mark.parametrize("command", OUTPUTS)
def test_outputs(work, command):
    leak_in(work, f"lose{OBEYED}")
    result = work.report(*command.split(), *([] if "-o" in command.split() else ["-o", "out"]))
    text = (work.path / "out").read_text() + result.stderr
    assert "lose" in text and set(text) & set(OBEYED) <= set("\n\t")


def test_pprof(work):
    leak_in(work, f"lose{OBEYED}")
    work.report("export", "--format", "pprof", "-o", "out", status=0)
    profile = gzip.decompress((work.path / "out").read_bytes())
    assert b"lose" in profile and not [c for c in OBEYED if c > "\x7f" and c.encode() in profile]


def test_a_malformed_line_is_quoted_as_text(work):
    (work.path / "rules").write_text("leek:\x9b\u202e\u200f")
    assert r"leek:\x9b\u202e\u200f" in work.report("check", "--suppressions", "rules", status=2).stderr


@pytest.mark.parametrize("name", [f"a{OBEYED}b", "\u202e", "a #b", " a ", "^a$"], ids=range(5))
@pytest.mark.parametrize("making, option", [(["--write-baseline"], "--baseline"),
                                            (["--gen-suppressions", "-o"], "--suppressions")])
def test_what_is_generated_excuses_its_finding_and_no_other(work, name, making, option):
    leak_in(work, name)
    work.report("check", *making, "excuses")
    leak_in(work, name, "ab")
    findings = work.json("check", option, "excuses", status=1)["findings"]
    assert [top(finding)["function"] for finding in findings if finding["fails"]] == ["ab"]
