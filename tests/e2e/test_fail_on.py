"""--fail-on: lists that replace the default set, and lists with signs that change it."""
import pytest
from harness import GPUTRACE, MIB, kinds
from synthetic import DIED, Trace


@pytest.fixture
def three_kinds(work):
    """`unfreed` and `double-free` fail by default, and `recovered` does not."""
    trace = Trace()
    trace.fail(MIB, "first_try:1")
    block = trace.allocate(MIB, "first_try:1")
    trace.free(block)
    trace.free(block, "again:1", result=1)
    trace.allocate(MIB, "kept:1")
    trace.write(work.path / "trace.bin")
    return work


def options(lists):
    return [word for kind_list in lists for word in ("--fail-on", kind_list)]


@pytest.mark.parametrize("lists, failing", [
    ([], ["double-free", "unfreed"]),
    (["recovered"], ["recovered"]),
    (["recovered", "unfreed"], ["recovered", "unfreed"]),
    (["+recovered"], ["double-free", "recovered", "unfreed"]),
    (["-unfreed"], ["double-free"]),
    (["+Recovered, -DOUBLE-FREE"], ["recovered", "unfreed"]),
    (["-unfreed", "-double-free"], []),
    (["-unfreed,+unfreed"], ["double-free", "unfreed"]),
    (["+recovered", "-recovered"], ["double-free", "unfreed"]),
    (["recovered,unfreed", "-unfreed"], ["recovered"]),
    (["+recovered", "unfreed"], ["recovered", "unfreed"]),
])
def test_the_kinds_that_fail(three_kinds, lists, failing):
    assert kinds(three_kinds.json("check", *options(lists), status=int(bool(failing))), True) == failing


@pytest.mark.parametrize("lists, complaint", [
    (["+recovered,unfreed"], "give every kind a sign"),
    (["-unfreed,objects"], "give every kind a sign"),
    (["+unfred"], 'did you mean "unfreed"'),
    (["+ held"], "expected a kind right after the +"),
    ([","], "needs at least one kind"),
    (["unfreed", "-unfreed"], "leaves no kind that fails"),
])
def test_a_list_that_is_unclear_is_refused(three_kinds, lists, complaint):
    assert complaint in three_kinds.report("check", *options(lists), status=2).stderr


@pytest.mark.parametrize("words, status", [
    ([], 1), (["--fail-on", "-unfreed"], 0), (["--fail-on=-unfreed"], 0), (["--fail-on", "+held"], 1),
    (["--fail-on", "-unfred"], 2),
])
def test_through_the_launcher(work, words, status):
    app = work.compile("app", '#include "blocks.h"\nint main(void) { use_device(0); ALLOCATE(1000); }')
    work.run(GPUTRACE, "run", "--check", *words, "--", app, status=status)


def test_what_fails_only_by_choice_is_not_called_leaked(work):
    trace = Trace()
    trace.allocate(MIB, "kept:1")
    trace.write(work.path / "trace.bin", DIED)
    assert work.report("check", "--fail-on", "+held", status=1).stdout.splitlines()[-1] == "FAIL: held"
