"""A baseline allows no more for having been merged, joined or given twice."""

import pytest

from harness import ROOT, need, top
from synthetic import CUDA_STREAM, CREATE, Trace

SAVED = ROOT / "tests/data/baselines"
DOUBT = "cannot tell sites from copies"


def run_leaking(work, *sizes):
    """Each size is leaked on a line of its own in one function."""
    trace = Trace()
    for line, size in enumerate(sizes, 10):
        trace.allocate(size, f"lose:{line} main:1")
    trace.write(work.path / "trace.bin")


def judge(work, sizes, *baselines):
    """The sizes that fail, and whether the report doubts the baseline."""
    run_leaking(work, *sizes)
    document = work.json("check", *[word for path in baselines for word in ("--baseline", path)])
    failing = [finding["bytes"] for finding in document["findings"] if finding["fails"]]
    assert document["verdict"] == ("findings" if failing else "clean")
    return failing, any(DOUBT in warning for warning in document["warnings"])


def write_today(work, *sizes):
    run_leaking(work, *sizes)
    work.report("check", "--write-baseline", "known", status=0)


def write_format_1(work, *sizes):
    *heading, _, line = (SAVED / "format-1.baseline").read_text().splitlines(keepends=True)
    lines = [line.replace("1000", f"{size:4}") for size in sorted(sizes)]
    (work.path / "known").write_text("".join(heading + lines))


def merge(work, write, base, ours, theirs):
    """Two branches each write the baseline again, and the merge keeps the lines of both."""

    def git(*words):
        work.run(need("git"), "-c", "user.name=a", "-c", "user.email=a@example.org", *words, status=0,
                 HOME=work.path)

    def commit(sizes):
        write(work, *sizes)
        git("add", "known")
        git("commit", "-m", "Accept")

    git("init", "-b", "ours")
    (work.path / ".gitattributes").write_text("known merge=union\n")
    commit(base)
    git("checkout", "-b", "theirs")
    commit(theirs)
    git("checkout", "ours")
    commit(ours)
    git("merge", "--no-edit", "theirs")
    assert (work.path / "known").read_text().count("# lose < main") > max(len(ours) - 1, 1)


@pytest.mark.parametrize("write", [write_today, write_format_1])
def test_a_merge_allows_the_larger(work, write):
    merge(work, write, [1000], [1100], [1200])
    assert judge(work, [1200], "known") == ([], False)
    assert judge(work, [1201], "known")[0] == [1201]
    assert judge(work, [2000, 100], "known")[0] == [2000]


@pytest.mark.parametrize("write", [write_today, write_format_1])
def test_a_merge_of_a_function_with_two_sites(work, write):
    merge(work, write, [1000, 77], [1200, 77], [1100, 77])
    assert judge(work, [1200, 77], "known")[0] == []
    assert judge(work, [1201, 77], "known")[0] == [1201]


@pytest.mark.parametrize("write, expected", [(write_today, ([1100], False)), (write_format_1, ([], True))])
def test_a_new_site_never_takes_a_merged_line_in_silence(work, write, expected):
    merge(work, write, [1000], [1100], [1200])
    assert judge(work, [1200, 1100], "known") == expected


@pytest.mark.parametrize("write", [write_today, write_format_1])
def test_a_file_given_twice_or_joined_to_itself(work, write):
    write(work, 1000)
    (work.path / "joined").write_text((work.path / "known").read_text() * 2)
    for baselines in ("known", "known"), ("joined",):
        assert judge(work, [1000], *baselines) == ([], False)
        assert judge(work, [1001], *baselines) == ([1001], False)
        assert judge(work, [1000, 1000], *baselines) == ([1000], False)


@pytest.mark.parametrize("name, doubted", [("format-1", True), ("format-2", False)])
def test_each_format_excuses_the_run_that_it_was_written_from(work, name, doubted):
    path = SAVED / f"{name}.baseline"
    assert judge(work, [1000, 77], path) == ([], doubted)
    assert judge(work, [1000, 78], path)[0] == [78]
    assert judge(work, [1000], path) == ([], False)


def test_todays_format_is_the_saved_one_and_lets_sites_join(work):
    write_today(work, 77, 1000)
    assert (work.path / "known").read_text() == (SAVED / "format-2.baseline").read_text()
    assert judge(work, [1077], "known") == ([], False)


def test_a_line_that_matches_nothing_is_counted_once(work):
    trace = Trace()
    trace.free(trace.allocate(1))
    trace.write(work.path / "trace.bin")
    (warning,) = work.json("check", "--baseline", SAVED / "format-2.baseline", status=0)["warnings"]
    assert warning.startswith("1 line of the baseline matched nothing")


def test_objects_are_not_doubled_either(work):
    def run_piling(streams):
        trace = Trace()
        trace.allocate(1000, "lose:9 main:1")
        for handle in range(1, streams + 1):
            trace.event(CREATE, handle, stack="lose:10 main:1", kind=CUDA_STREAM, device=1)
        trace.write(work.path / "trace.bin")

    run_piling(2000)
    work.report("check", "--write-baseline", "known", status=0)
    work.report("check", "--baseline", "known", status=0)
    run_piling(2001)
    findings = work.json("check", "--baseline", "known", "--baseline", "known", status=1)["findings"]
    assert [(f["kind"], top(f)["line"]) for f in findings if f["fails"]] == [("objects", 10)]


@pytest.mark.parametrize("numbers", ["1+2 1", "1 1+1", "1+ 1+", "1++2 1+1+1"])
def test_a_malformed_list_of_sites(work, numbers):
    (work.path / "known").write_text(f"gputrace-baseline 2\nleak 0123456789abcdef {numbers}\n")
    assert "known:2: expected" in work.report("check", "--baseline", "known", status=2).stderr
