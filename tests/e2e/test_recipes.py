"""Runs the recipes of doc/ci.md, as printed there, on a small project with one known leak."""
import json
import os
import re
from xml.etree import ElementTree

import pytest
import yaml

from harness import BUILD, MIB, PYTHON, ROOT, SIM, need
from pytest_suites import INSTALLED

PAGE = (ROOT / "doc/ci.md").read_text()
RECIPES = dict(re.findall(r"<!-- recipe: (\S+) -->\n```\w+\n(.*?)```", PAGE, re.S))

APP = """
#include <stddef.h>
int cuInit(unsigned), cuCtxCreate_v2(void **, unsigned, int);
int cuMemAlloc_v2(unsigned long long *, size_t), cuMemFree_v2(unsigned long long);
static unsigned long long block;

static void known_leak(void) { cuMemAlloc_v2(&block, KNOWN_SIZE); }
static void new_leak(void) { cuMemAlloc_v2(&block, 2 << 20); if (!LEAKS_ANEW) cuMemFree_v2(block); }

int main(int argc, char **argv)
{
    void *context;
    if (argc != 2 || cuInit(0) || cuCtxCreate_v2(&context, 0, 0))
        return 1;
    if (argv[1][0] == 'd')
        known_leak();
    else
        new_leak();
    return 0;
}
"""

MAKEFILE = """
app: app.c
\tcc -g app.c -o app -lcuda
test: app
\t./app decode
\t./app encode
"""

PYTHON_TESTS = """
import ctypes

cuda, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64()
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0) == 0

def test_decode():
    assert cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(1 << 20)) == 0
    if not LEAKS:
        cuda.cuMemFree_v2(block)

def test_encode():
    assert cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(2 << 20)) == 0
    if not LEAKS:
        cuda.cuMemFree_v2(block)
"""


def write_app(work, moved=0, known_size=MIB, leaks_anew=False):
    source = APP.replace("KNOWN_SIZE", str(known_size)).replace("LEAKS_ANEW", str(int(leaks_anew)))
    (work.path / "app.c").write_text("\n" * moved + source)
    for built in "app", "build/CMakeFiles/app.dir/app.c.o":
        (work.path / built).unlink(missing_ok=True)


def shell(work, script, status, **variables):
    result = work.run("sh", "-ec", script, status=status, LIBRARY_PATH=SIM, GITHUB_STEP_SUMMARY="summary.md",
                      PATH=f"{BUILD}:{PYTHON.parent}:{os.environ['PATH']}", **variables)
    return result.stdout


@pytest.fixture
def project(work):
    """A repository whose known leak is in its baseline."""
    (work.path / "Makefile").write_text(MAKEFILE)
    write_app(work)
    work.run(need("git"), "init", "-q", status=0)
    shell(work, RECIPES["accept"], 0)
    return work


def failed_cases(path):
    return [ElementTree.tostring(case, "unicode") for case in ElementTree.parse(path).iter("testcase")
            if case.find("failure") is not None]


def test_every_code_block_is_a_recipe():
    assert PAGE.count("```") == 2 * len(RECIPES)


@pytest.mark.parametrize("recipe", ["gate", "steps"])
def test_the_shell_recipes_fail_only_on_what_is_new(project, recipe):
    write_app(project, leaks_anew=True)
    report = shell(project, RECIPES[recipe], 1)
    assert "new_leak" in report and "known_leak" not in report
    write_app(project, moved=7)
    shell(project, RECIPES[recipe], 0)
    write_app(project, known_size=2 * MIB)
    report = shell(project, RECIPES[recipe], 1)
    assert "known_leak" in report and "new_leak" not in report


def test_a_failing_suite_fails_the_job_whatever_the_gate_says(project):
    (project.path / "Makefile").write_text(MAKEFILE + "\tfalse\n")
    assert "PASS" in shell(project, RECIPES["gate"], 2)


def test_the_steps_recipe_leaves_reports_that_need_no_binary(project):
    write_app(project, leaks_anew=True)
    shell(project, RECIPES["steps"], 1)
    [case] = failed_cases(project.path / "gpu.xml")
    assert "new_leak" in case
    (project.path / "app").unlink()
    assert "new_leak" in project.report("leaks", trace="gpu-run.gputrace", status=1).stdout


def test_ctest_fails_the_test_that_leaks(work):
    def failures(status):
        return re.findall(r"- (\w+) \(Failed\)", shell(work, RECIPES["ctest"], status))

    need("ctest")
    (work.path / "CMakeLists.txt").write_text(RECIPES["CMakeLists.txt"])
    write_app(work)
    assert failures(8) == ["decode"]
    shell(work, RECIPES["ctest-accept"], 0)
    assert failures(0) == []
    write_app(work, moved=7, leaks_anew=True)
    assert failures(8) == ["encode"]


def test_pytest_names_the_test_that_leaks(work):
    (work.path / "test_app.py").write_text(PYTHON_TESTS + "LEAKS = False\n")
    shell(work, RECIPES["pytest"], 0, **INSTALLED)
    shell(work, RECIPES["pytest-gate"], 0, **INSTALLED)
    (work.path / "test_app.py").write_text(PYTHON_TESTS + "LEAKS = True\n")
    shell(work, RECIPES["pytest"], 1, **INSTALLED)
    [case] = failed_cases(work.path / "tests.xml")
    assert "test_encode" in case and "left 2 MiB" in case
    report = shell(work, RECIPES["pytest-gate"], 1, **INSTALLED)
    assert "2 passed" in report and "FAIL: 3 MiB leaked" in report


@pytest.mark.parametrize("leaks_anew", [False, True])
def test_the_github_job(project, leaks_anew):
    steps = yaml.safe_load(RECIPES["github"])["jobs"]["leaks"]["steps"]
    write_app(project, moved=7, leaks_anew=leaks_anew)
    for step in steps:
        if "run" in step:
            shell(project, step["run"], int(leaks_anew and step.get("name") == "Tests and gate"))
    uploads = {key: value for step in steps for key, value in step.get("with", {}).items()}
    results = json.loads((project.path / uploads["sarif_file"]).read_text())["runs"][0]["results"]
    assert [result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
            for result in results if result["level"] == "error"] == ["app.c"] * leaks_anew
    assert ("new_leak" in (project.path / "summary.md").read_text()) == leaks_anew
    assert project.totals(trace=uploads["path"])["allocations"] == 2


@pytest.mark.parametrize("leaks_anew", [False, True])
def test_the_gitlab_job(project, leaks_anew):
    job = yaml.safe_load(RECIPES["gitlab"])["gpu-memory"]
    write_app(project, moved=7, leaks_anew=leaks_anew)
    shell(project, "\n".join(job["script"]), int(leaks_anew))
    shell(project, "\n".join(job["after_script"]), 0)
    assert len(failed_cases(project.path / job["artifacts"]["reports"]["junit"])) == leaks_anew
    assert project.totals(trace=job["artifacts"]["paths"][0])["allocations"] == 2
