"""What GitHub and GitLab need of SARIF and JUnit, beyond the schemas."""

import json
from xml.etree import ElementTree

import pytest

from synthetic import CREATE, Trace
from test_gate import APP, sarif


def places(run):
    physical = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    return [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in physical]


def leak_at(work, sizes, moved=0, pid=100):
    """One helper is called from a line of main for each size."""
    trace = Trace(pid=pid)
    for line, size in sizes.items():
        trace.allocate(size, f"helper:{5 + moved} main:{line + moved}")
    trace.write(work.path / "trace.bin")


@pytest.mark.parametrize("flag", ["-g0", "-s"])
def test_sarif_names_the_binary_where_there_is_no_source(work, flag):
    (work.path / "out").mkdir()
    work.trace(work.compile("out/app", APP, flag), 1000)
    assert places(sarif(work, 1)) == [("out/app", 1)]


def test_sarif_names_the_program_where_there_is_no_stack(work):
    trace = Trace(argv=("/opt/some where/my app",))
    trace.event(CREATE, 256, 1000, stack=(), device=1)
    trace.write(work.path / "trace.bin")
    assert places(sarif(work, 1)) == [("my%20app", 1)]


@pytest.mark.parametrize("making, option", [(["--write-baseline"], "--baseline"),
                                            (["--gen-suppressions", "-o"], "--suppressions")])
def test_sarif_leaves_out_what_is_excused(work, making, option):
    work.trace(work.compile("app", APP), 1000)
    work.report("check", *making, "excuses")
    work.trace("./app", 1000, "new")
    document = json.loads(work.report("check", "--format", "sarif", option, "excuses", status=1).stdout)
    assert places(document["runs"][0]) == [("app.c", 10)]


def test_sarif_has_the_properties_that_github_requires(work):
    def alerts():
        return [r["partialFingerprints"]["primaryLocationLineHash"] for r in sarif(work, 1)["results"]]

    leak_at(work, {9: 200, 10: 100})
    for rule in sarif(work, 1)["tool"]["driver"]["rules"]:
        for key in "shortDescription", "fullDescription", "help":
            assert 0 < len(rule[key]["text"]) <= 1000
    first, second = alerts()
    leak_at(work, {9: 100, 10: 200}, moved=3)
    assert first != second and alerts() == [second, first]


def test_sarif_keeps_to_githubs_count_of_results(work):
    leak_at(work, {line: line for line in range(1, 25_002)})
    (run,) = json.loads(work.report("check", "--format", "sarif", status=1).stdout)["runs"]
    (notification,) = run["invocations"][0]["toolExecutionNotifications"]
    assert len(run["results"]) == 25_000 and "25000 of 25001" in notification["message"]["text"]


def test_junit_cases_are_distinct_and_keep_their_names(work):
    def names_by_size():
        root = ElementTree.fromstring(work.report("check", "--format", "junit", status=1).stdout)
        return {int(case[0].get("message").split()[1]): (case.get("classname"), case.get("name"))
                for case in root.iter("testcase") if len(case)}

    leak_at(work, {8: 300, 9: 200, 10: 100})
    before = names_by_size()
    assert len(set(before.values())) == 3 and before[300] == ("gputrace.leak", "unfreed at helper < main")
    leak_at(work, {10: 600, 9: 500, 8: 400}, moved=91, pid=7)
    assert names_by_size() == {400: before[300], 500: before[200], 600: before[100]}
