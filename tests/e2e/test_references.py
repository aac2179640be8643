"""Which of a leaked buffer's retains is blamed."""

import pytest

from harness import MIB, only, top
from synthetic import RETAIN, Trace

FIRST, SECOND = "first", "second"


def blamed(work, trace):
    trace.write(work.path / "trace.bin")
    related = only(work.json("leaks", status=1), "unfreed")["related"]
    return [[(frame["function"], frame["line"]) for frame in entry["stack"]] for entry in related]


@pytest.mark.parametrize("forgetful", [FIRST, SECOND])
def test_of_a_helpers_callers_the_one_that_does_not_release(work, forgetful):
    trace = Trace()
    buffer = trace.allocate(MIB, "make:1 main:1")
    for caller in (FIRST, SECOND) * 3:
        trace.event(RETAIN, buffer, stack=f"share:1 {caller}:1 main:2")
        if caller != forgetful:
            trace.free(buffer, f"{caller}:2 main:2")
    trace.free(buffer, "main:3")
    assert blamed(work, trace) == [[("share", 1), (forgetful, 1), ("main", 2)]]


def test_a_helpers_retain_although_its_caller_releases_what_it_was_handed(work):
    trace = Trace()
    buffer = trace.allocate(MIB, "make:1 main:1")
    trace.event(RETAIN, buffer, stack="share:1 consume:1 main:2")
    trace.free(buffer, "consume:2 main:2")
    assert blamed(work, trace) == [[("share", 1), ("consume", 1), ("main", 2)]]


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_copy_constructors_retain_only_if_no_other_is_open(work, is_shared):
    trace = Trace()
    buffer = trace.allocate(MIB, "main:1")
    for _ in range(3):
        trace.event(RETAIN, buffer, stack="Ref::Ref(Ref&):4 main:2")
    if is_shared:
        trace.event(RETAIN, buffer, stack="share:5 interop:7 main:2")
    for _ in range(3 + is_shared):
        trace.free(buffer, "Ref::~Ref():6 main:2")
    assert [stack[0][0] for stack in blamed(work, trace)] == ["share" if is_shared else "Ref::Ref(Ref&)"]


BOOST_PROGRAM = """#define CL_TARGET_OPENCL_VERSION 120
#include <boost/compute/core.hpp>
int main(int argc, char **) {
    boost::compute::buffer buffer(boost::compute::system::default_context(), 4096);
    boost::compute::buffer copy(buffer);
    if (argc > 1) clRetainMemObject(buffer.get());
    else new boost::compute::buffer(buffer);
}
"""


def test_a_raw_retain_and_not_the_copies_that_were_destroyed(work):
    (work.path / "app.cpp").write_text(BOOST_PROGRAM)
    work.run("c++", "-g", "-o", "app", "app.cpp", "-lOpenCL", status=0)
    for arguments, line, cure in (["raw"], 6, "a release of its own"), ([], 7, "delete each one"):
        work.trace(work.path / "app", *arguments)
        finding = only(work.json("leaks", status=1), "unfreed")
        assert top(finding["related"][0])["line"] == line and cure in finding["advice"][0]
        assert not arguments or len(finding["related"]) == 1
