"""`merge`: one verdict from the reports of many ranks."""
import json
import random
import re
import shutil
from xml.etree import ElementTree

import pytest
from harness import GIB, MIB, REPORT, ROOT, kinds, need, only, top
from ranks import LEAK, check_rank, new_rank, peak_bytes_of_merge, train, write_many_reports
from synthetic import DIED

DATA = ROOT / "tests/data"


def merge(work, *arguments, status):
    return work.json("merge", *arguments, trace=None, status=status)


def reports(work, leaks, *options):
    """Rank N loses 20 blocks of leaks[N] MiB."""
    return [check_rank(work, train(new_rank(rank, len(leaks)), leak=size * MIB), *options)
            for rank, size in enumerate(leaks)]


def test_clean_reports_pass(work):
    text = work.report("merge", *reports(work, [0, 0, 0]), trace=None, status=0).stdout
    assert text.endswith("PASS: nothing fails in 3 reports\n") and "warning" not in text


def test_one_leak_on_several_ranks_is_one_finding(work):
    names = reports(work, [1, 1, 0, 2])
    document = merge(work, *names, status=1)
    leak = only(document, "growing")
    assert (leak["bytes"], leak["count"], top(leak)["function"]) == (80 * MIB, 60, "lose")
    assert leak["message"].startswith("80 MiB in all on ranks 0-1, 3; on rank 3, 40 MiB in 20 blocks")
    assert [(entry["rank"], entry["bytes"] // MIB) for entry in leak["processes"]] == [
        (3, 40), (0, 20), (1, 20)]
    assert merge(work, *reversed(names), status=1) == document


def test_every_format_has_the_verdict(work):
    names = reports(work, [1, 0])

    def written(name):
        return work.report("merge", "--format", name, *names, trace=None, status=1).stdout

    assert "lose   src/app.c:7" in written("text")
    assert written("markdown").startswith("## gputrace merge - FAIL: 20 MiB leaked at 1 site")
    assert "on rank 0" in ElementTree.fromstring(written("junit")).find(".//failure").get("message")
    [result] = json.loads(written("sarif"))["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 7


@pytest.mark.parametrize("trace", sorted([*DATA.glob("h100/*.packed"), *DATA.glob("first-release/*.packed")]),
                         ids=lambda path: path.stem)
def test_a_lone_report_is_told_as_check_tells_it(work, trace):
    def body(result):
        lines = result.stdout.partition("\n\n")[2].splitlines()
        return result.returncode, sorted(line for line in lines
                                         if not line.startswith(("PASS", "warning", "INCONCLUSIVE")))

    work.report("check", "--format", "json", "-o", "one.json", trace=trace)
    assert body(work.report("merge", "--allow-empty", trace="one.json")) == body(
        work.report("check", "--allow-empty", trace=trace))


def test_fail_on_decides_anew_and_otherwise_the_hosts_do(work):
    merge(work, "--fail-on", "-growing", *reports(work, [1, 0]), status=0)
    lenient = reports(work, [1, 0], "--fail-on", "fatal")
    merge(work, *lenient, status=0)
    merge(work, "--fail-on", "+growing", *lenient, status=1)


@pytest.mark.parametrize("most, status", [("40M", 0), ("39M", 1)])
def test_max_bytes_is_for_all_ranks_together(work, most, status):
    merge(work, "--max-bytes", most, *reports(work, [1, 1]), status=status)


def test_suppressions_apply_at_the_merge_or_on_the_hosts(work):
    names = reports(work, [1, 1])
    rules = work.report("merge", "--gen-suppressions", *names, trace=None, status=1).stdout
    assert "leak:^lose$\n" in rules
    (work.path / "rules").write_text(rules + "leak:^gone$\n")
    [warning] = merge(work, "--suppressions", "rules", *names, status=0)["warnings"]
    assert "unused suppression leak:^gone$" in warning
    excused = reports(work, [1, 1], "--suppressions", "rules")
    assert only(merge(work, *excused, status=0), "growing")["suppressed"]


def test_a_rule_for_one_path_hides_no_other(work):
    trace = new_rank(0, 1)
    for _ in range(40):
        trace.free(trace.allocate(MIB))
        for caller in "decode:3", "decode:3", "resize:4":
            trace.allocate(MIB, f"keep:1 {caller} main:9")
    name = check_rank(work, trace)
    (work.path / "rules").write_text("leak:^decode$")
    failing = [f for f in merge(work, "--suppressions", "rules", name, status=1)["findings"] if f["fails"]]
    assert [finding["stack"][1]["function"] for finding in failing] == ["resize"]


def test_baselines_are_shared_with_check(work):
    names = reports(work, [1, 2])
    merge(work, "--write-baseline", "merged", *names, status=0)
    work.report("check", "--write-baseline", "checked", "rank0.bin", trace="rank1.bin", status=0)
    assert (work.path / "merged").read_text() == (work.path / "checked").read_text()
    merge(work, "--baseline", "merged", *reports(work, [2, 1]), status=0)
    grown = reports(work, [2, 2])
    leak = only(merge(work, "--baseline", "merged", *grown, status=1), "growing")
    assert leak["baseline_bytes"] == 60 * MIB
    merge(work, "--baseline", "merged", "--tolerance", "34", *grown, status=0)
    # Each host fits the baseline by itself, and their sum does not.
    accepted = reports(work, [2, 2], "--baseline", "merged")
    merge(work, *accepted, status=0)
    merge(work, "--baseline", "merged", *accepted, status=1)


def test_no_baseline_is_written_while_a_rank_is_missing(work):
    merge(work, "--write-baseline", "known", reports(work, [1, 1])[0], status=1)
    assert "known" not in work.files()


@pytest.mark.parametrize("case", ["paths", "recursion", "shutdown", "pooled", "generated"])
def test_files_of_the_first_release_excuse_what_they_do_in_check(work, case):
    folder = DATA / "first-release"
    for trace, status in (case, 0), (f"{case}-more", 1):
        work.report("check", "--format", "json", "-o", "one.json", trace=folder / f"{trace}.packed", status=1)
        merge(work, "--baseline", folder / f"{case}.baseline", "one.json", status=status)
        merge(work, "--suppressions", folder / f"{case}.supp", "one.json", status=0)


@pytest.mark.parametrize("case, kind", [("paths", "growing"), ("fatal", "fatal")])
def test_reports_of_the_first_release_are_read(work, case, kind):
    path = DATA / f"first-release-reports/{case}.json"
    shutil.copy(path, work.path / "copy.json")
    document = merge(work, path, "copy.json", status=1)
    assert kind in kinds(document, failing=True)
    assert sorted(f["bytes"] for f in document["findings"]) == sorted(
        f["bytes"] for f in json.loads(path.read_text())["findings"])
    assert any("without ranks" in warning for warning in document["warnings"])
    merge(work, "--baseline", DATA / f"first-release/{case}.baseline", path, status=0)


def test_missing_ranks_are_named(work):
    names = reports(work, [0] * 6)
    assert merge(work, names[0], names[3], status=3)["obstacles"] == ["no report covers ranks 1-2, 4-5 of 6"]
    merge(work, "--allow-incomplete", names[0], status=0)
    merge(work, "--allow-incomplete", "nothing.json", status=3)


def test_a_failing_rank_wins_over_a_missing_one(work):
    assert merge(work, reports(work, [1, 0])[0], status=1)["obstacles"] == ["no report covers rank 1 of 2"]


def test_an_inconclusive_report_makes_the_verdict_so(work):
    names = [check_rank(work, train(new_rank(0, 2))), check_rank(work, train(new_rank(1, 2)), end=DIED)]
    [obstacle] = merge(work, *names, status=3)["obstacles"]
    assert obstacle.startswith("rank1.json: rank 1 (pid 1001) was killed")
    merge(work, "--allow-incomplete", *names, status=0)


DAMAGE = {
    "cannot be read: No such file": None,
    "is empty": lambda text: "\n",
    "cut short": lambda text: text[:len(text) // 2],
    "is not JSON": lambda text: "PASS: nothing fails",
    "is not a report": lambda text: '{"name": "other"}',
    "newer format": lambda text: text.replace('"schema":\t1', '"schema":\t2'),
    "written by `summary`": lambda text: text.replace('"check"', '"summary"'),
    "lacks its verdict": lambda text: text.replace('"findings":', '"lost":'),
    "is not whole": lambda text: text.replace('"bytes":\t20971520', '"bytes":\t-1'),
    "does not fit": lambda text: text.replace('"verdict":\t"findings"', '"verdict":\t"clean"'),
    "does not know": lambda text: text.replace('"growing"', '"levitating"'),
    "broken": lambda text: '{"a":' + "[" * 100_000,
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_damaged_report_is_inconclusive(work, reason):
    good = check_rank(work, train(new_rank(0, 1)))
    text = (work.path / check_rank(work, train(new_rank(1, 2, settings={}), leak=MIB))).read_text()
    if DAMAGE[reason]:
        (work.path / "bad.json").write_text(DAMAGE[reason](text))
    [obstacle] = merge(work, good, "bad.json", status=3)["obstacles"]
    assert obstacle.startswith("bad.json") and reason in obstacle


def test_values_of_any_type_in_any_place_cause_no_crash(work):
    trace = train(new_rank(0, 3), leak=MIB)
    trace.fail(9 * GIB, LEAK)
    text = (work.path / check_rank(work, trace)).read_text()
    chance = random.Random(1)

    def spoiled(value):
        if chance.random() < 0.02:
            return chance.choice([None, True, -1, 1e300, 2**63, "", "%s\x1b", [], [1], [[]], {},
                                  {"stack": 1}])
        if isinstance(value, dict):
            return {key: spoiled(inner) for key, inner in value.items()}
        return [spoiled(inner) for inner in value] if isinstance(value, list) else value

    for number in range(400):
        (work.path / f"spoiled{number}.json").write_text(json.dumps(spoiled(json.loads(text))))
    for name in "text", "json", "junit", "sarif", "markdown":
        result = work.report("merge", "--format", name, trace=".", status=1)
        assert result.stderr == "" and "\x1b" not in result.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_reports_as_people_save_them(work, encoding):
    names = reports(work, [1, 2])
    expected = merge(work, *names, status=1)
    path = work.path / names[1]
    path.write_bytes(("\n" + path.read_text() + "\n").replace("\n", "\r\n").encode(encoding))
    assert merge(work, *names, status=1) == expected


def test_folders_pipes_and_joined_files(work):
    names = reports(work, [1, 2])
    expected = merge(work, *names, status=1)
    assert merge(work, ".", status=1) == expected
    joined = "".join((work.path / name).read_text() for name in names)
    assert work.json("merge", trace="-", input=joined, status=1) == expected


def test_a_report_counts_once_however_often_it_is_named(work):
    names = reports(work, [1, 2])
    shutil.copy(work.path / names[0], work.path / "copy.json")
    document = merge(work, *names, names[1], "copy.json", status=1)
    assert only(document, "growing")["bytes"] == 60 * MIB
    assert document["warnings"] == ["copy.json: an earlier report has the same processes, so what both say "
                                    "counts once"]


def test_a_copy_does_not_stand_in_for_a_missing_rank(work):
    shutil.copy(work.path / reports(work, [0, 0])[0], work.path / "rank1.json")
    merge(work, ".", status=3)


def launch(work, name, size, ranks):
    return [check_rank(work, train(new_rank(rank, size, {"RANK": rank, "WORLD_SIZE": size,
                                                         "TORCHELASTIC_RUN_ID": name}, host=name)),
                       name=f"{name}{rank}") for rank in ranks]


def test_each_launch_must_be_whole_by_itself(work):
    assert merge(work, *launch(work, "a", 2, [0]), *launch(work, "b", 2, [1]), status=3)["obstacles"] == [
        "no report covers rank 1 of 2 in launch a", "no report covers rank 0 of 2 in launch b"]
    whole = launch(work, "a", 2, [0, 1]) + launch(work, "b", 3, [0, 1, 2])
    [warning] = merge(work, *whole, status=0)["warnings"]
    assert "2 different launches" in warning


def test_one_rank_from_two_nameless_runs_gets_a_warning(work):
    again = check_rank(work, train(new_rank(1, 2, pid=5)), name="again")
    [warning] = merge(work, *reports(work, [0, 0]), again, status=0)["warnings"]
    assert "different processes as rank 1" in warning


def test_the_output_is_never_taken_for_a_report_nor_written_over_one(work):
    names = reports(work, [0, 0])
    for _ in range(2):
        work.report("merge", "--format", "json", "-o", "all.json", trace=".", status=0)
    before = (work.path / names[0]).read_text()
    assert "will not write over" in work.report("merge", "-o", names[0], *names, trace=None, status=2).stderr
    assert (work.path / names[0]).read_text() == before


@pytest.mark.parametrize("arguments", [[], ["--at", "1", "a.json"], ["--thread-budget", "1M", "a.json"]])
def test_bad_usage(work, arguments):
    result = work.report("merge", *arguments, trace=None, status=2)
    assert re.search("needs reports|needs the traces", result.stderr)


def test_many_ranks_take_no_more_than_their_share_of_work_and_memory(work):
    """Instructions are counted, since time depends on the machine. `make bench` has larger numbers."""
    few, many = write_many_reports(work, 20), write_many_reports(work, 160)

    def instructions(folder):
        result = work.run(need("valgrind"), "--tool=cachegrind", "--cache-sim=no",
                          "--cachegrind-out-file=counts", REPORT, "merge", "--format", "json", "-o", "all",
                          folder, status=1)
        return int(re.search(r"I\s+refs:\s+([\d,]+)", result.stderr)[1].replace(",", ""))

    document = merge(work, many, status=1)
    assert only(document, "growing")["bytes"] == 160 * 20 * MIB
    assert kinds(document).count("unfreed") == 160 and only(document, "outlier")["rank"] == 37
    assert instructions(many) <= 8.2 * instructions(few)
    assert peak_bytes_of_merge(work, many) <= 8 * peak_bytes_of_merge(work, few)


def test_the_hosts_warnings_do_not_crowd_out_a_missing_rank(work):
    names = reports(work, [0] * 14)[1:]
    for number, name in enumerate(names):
        report = json.loads((work.path / name).read_text())
        report["warnings"] = [f"t{number} is coarse for its first {number} h", f"a warning of host {number}"]
        (work.path / name).write_text(json.dumps(report))
    warnings = merge(work, "--allow-incomplete", *names, status=0)["warnings"]
    assert warnings[0] == "no report covers rank 0 of 14"
    assert sum("coarse" in warning for warning in warnings) == 1 and "and 12 other reports" in warnings[1]


def test_a_rank_that_died_is_named_once(work):
    trace = new_rank(1, 2)
    trace.allocate(MIB)
    names = check_rank(work, train(new_rank(0, 2))), check_rank(work, trace, end=DIED)
    assert only(merge(work, *names, status=3), "sudden-end")["message"].startswith("rank 1 (pid 1001) died")


def test_the_help_offers_no_option_that_needs_the_traces(work):
    def options(command):
        return set(re.findall(r"^  (--[a-z-]+)", work.report(command, "--help", trace=None).stdout, re.M))

    refused = {"--at", "--run", "--thread-budget"}
    assert refused <= options("check") and not refused & options("merge") and "--baseline" in options("merge")


@pytest.mark.parametrize("command", ["thrash", "check"])
def test_the_report_of_one_detector_is_pointed_out(work, command):
    train(new_rank(0, 1)).write(work.path / "trace.bin")
    work.report(command, "--format", "json", "-o", "rank.json", status=0)
    warnings = " ".join(merge(work, "rank.json", status=0)["warnings"])
    assert ("only one detector" in warnings) == (command != "check")
