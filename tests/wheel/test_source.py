"""pip builds gputrace from a git URL or an sdist, or says what it lacks."""
import os
import shutil
import sys

import pytest

from harness import BUILD, ROOT, Workspace, need
from portability import build_client, check_client_trace, make


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("sdist"))
    make(work, "sdist", f"BUILD={BUILD}", f"DIST={work.path}")
    [archive] = work.path.glob("*.tar.gz")
    return archive


def install(work, source, status=0, **variables):
    """Installs into a new `venv`. Without optimization the build is quicker."""
    work.run(sys.executable, "-m", "venv", "venv", status=0)
    return work.run("venv/bin/pip", "install", "--no-cache-dir", source, status=status, timeout=900,
                    **{"CFLAGS": "-O0", "BUILD": None, **variables})


def check_installed(work):
    build_client(work, "cc")
    work.run("venv/bin/gputrace", "run", "--", "./client", status=0, LD_LIBRARY_PATH=".")
    check_client_trace(work)
    assert "15 MiB" in work.run("venv/bin/gputrace-report", "leaks", "--from", "leaking", "trace.bin",
                                status=1).stdout


def test_pip_installs_from_a_git_url(work):
    need("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    install(work, f"git+{ROOT.as_uri()}")
    check_installed(work)


def test_pip_installs_from_the_sdist(work, sdist):
    install(work, sdist)
    check_installed(work)


def test_every_missing_library_is_named_at_once(work, sdist):
    result = install(work, sdist, status=1, PKG_CONFIG_LIBDIR=work.path, D3_SCRIPT="/no/d3.js",
                     CPPFLAGS="-nostdinc")
    for words in "the development files of libdw", "/no/d3.js, of D3", "libcjson-dev", "libjs-d3":
        assert words in result.stderr
    assert "the header CL/cl_ext.h" in result.stderr
    assert "the program" not in result.stderr and "Traceback" not in result.stderr


def test_a_machine_without_a_compiler_is_told_so(work, sdist):
    (work.path / "tools").mkdir()
    os.symlink(shutil.which("uname"), work.path / "tools/uname")
    result = install(work, sdist, status=1, PATH=work.path / "tools")
    assert "the program cc" in result.stderr and "the program make" in result.stderr
    assert "Traceback" not in result.stderr
