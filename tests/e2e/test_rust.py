"""Rust functions have the names that their source gives them."""

import hashlib
import os
import re

import pytest

from harness import SIM, missing, top

# Debian's, whatever else is on the path.
RUSTC = os.environ.get("RUSTC", "/usr/bin/rustc")
APP = """
#[link(name = "cuda")]
extern "C" {
    fn cuInit(flags: u32) -> i32;
    fn cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) -> i32;
    fn cuCtxSetCurrent(context: usize) -> i32;
    fn cuMemAlloc_v2(address: *mut u64, size: usize) -> i32;
}
macro_rules! allocate {
    ($size:expr) => { assert_eq!(unsafe { cuMemAlloc_v2(&mut 0, $size) }, 0) };
}
struct Pool<T>(T);
trait Grow { fn grow(&self); }
impl<T> Pool<T> { #[inline(never)] fn fill(&self) { allocate!(4); } }
impl<T> Grow for Pool<T> { #[inline(never)] fn grow(&self) { allocate!(5); } }
impl<T> Drop for Pool<T> { #[inline(never)] fn drop(&mut self) { allocate!(6); } }
#[inline(never)] fn lose() { allocate!(1); }
#[inline(never)] fn generic<T>(_: T) { allocate!(2); }
fn main() {
    let mut context = 0;
    unsafe { cuInit(0); cuDevicePrimaryCtxRetain(&mut context, 0); cuCtxSetCurrent(context); }
    lose();
    generic::<fn(u8) -> Vec<u8>>(|byte| vec![byte]);
    (|| allocate!(3))();
    let pool = Pool(Some(1u32));
    pool.fill();
    pool.grow();
}
"""
NAMES = {
    1: "app::lose",
    2: "app::generic",
    3: "app::main::{{closure}}",
    4: "app::Pool::fill",
    5: "<app::Pool as app::Grow>::grow",
    6: "<app::Pool as core::ops::drop::Drop>::drop",
}
MANGLINGS = {"legacy": [], "v0": ["-Csymbol-mangling-version=v0"]}


def build_and_trace(work, *flags):
    if not os.path.exists(RUSTC):
        missing(RUSTC)
    (work.path / "app.rs").write_text(APP)
    work.run(RUSTC, "app.rs", f"-L{SIM}", *flags, status=0)
    work.trace("./app")


def names(work):
    return {f["bytes"]: top(f)["function"] for f in work.json("check", status=1)["findings"]}


@pytest.mark.parametrize("flags", [["-g"], [], ["-g", "-O"]], ids=" ".join)
@pytest.mark.parametrize("mangling", MANGLINGS)
def test_names(work, mangling, flags):
    build_and_trace(work, *flags, *MANGLINGS[mangling])
    assert names(work) == NAMES


def test_a_baseline_and_rules_survive_other_hashes_and_the_other_mangling(work):
    build_and_trace(work, "-g")
    work.report("check", "--write-baseline", "known", status=0)
    work.report("check", "--gen-suppressions", "-o", "rules", status=1)
    rules = [line for line in (work.path / "rules").read_text().splitlines() if not line.startswith("#")]
    assert sorted(rules) == sorted(f"leak:^{name}$" for name in NAMES.values())
    for flags in ["-g", *MANGLINGS["v0"]], ["-g", "-O"], []:
        build_and_trace(work, "-Cmetadata=rebuilt", *flags)
        assert work.json("check", "--baseline", "known", status=0)["warnings"] == []
        assert work.json("check", "--suppressions", "rules", status=0)["warnings"] == []
    work.report("pack", "-o", "packed", status=0)
    assert work.json("check", "--baseline", "known", trace="packed", status=0)["warnings"] == []


def former_names(work, finding):
    """What 0.1.0 called the finding's three functions: each symbol cut at its first dot, and read as C++."""
    offsets = [frame["offset"] for frame in finding["stack"] if frame["module"].endswith("/app")]
    symbols = work.run("addr2line", "-f", "-e", "app", *offsets, status=0).stdout.splitlines()[::2]
    cut = [symbol.split(".")[0] for symbol in symbols]
    functions = work.run("c++filt", "--format=gnu-v3", *cut, status=0).stdout.splitlines()
    return [function for function in functions if not function.startswith("std::")][:3]


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_files_of_the_first_release_still_excuse_their_build(work, mangling):
    build_and_trace(work, *MANGLINGS[mangling])
    findings = [f for f in work.json("check")["findings"] if f["bytes"] < 6]
    lines, rules = ["gputrace-baseline 1"], []
    for finding in findings:
        functions = former_names(work, finding)
        assert re.search("::h[0-9a-f]{16}$|^_ZN|^_R", functions[0])
        digest = hashlib.sha256(("leak\n" + " < ".join(functions)).encode()).hexdigest()
        lines.append(f"leak {digest[:16]} {finding['bytes']} 1")
        rules.append(f"leak:^{functions[0]}$")
    for option, text in ("--baseline", lines), ("--suppressions", rules):
        (work.path / "former").write_text("\n".join(text))
        document = work.json("check", option, "former", status=1)
        assert [f["bytes"] for f in document["findings"] if f["fails"]] == [6]
        assert document["warnings"] == []


def test_the_advice_speaks_of_drop(work):
    build_and_trace(work, "-g")
    for finding in work.json("leaks", status=1)["findings"]:
        assert "in the Drop of the type" in finding["advice"][0] and "delete" not in finding["advice"][0]
