"""Runs the shim under the glibc in the conda prefix OLD_GLIBC, for `make test-old-glibc`."""
import os
import shutil
from pathlib import Path

import pytest

from portability import build_client, check_client_trace


@pytest.fixture
def prefix():
    assert os.environ.get("OLD_GLIBC"), "set OLD_GLIBC, as doc/install.md describes"
    return Path(os.environ["OLD_GLIBC"])


@pytest.mark.parametrize("unwinder", ["libunwind.so.8", "libgcc_s.so.1", None])
def test_the_shim_records_under_an_old_glibc(work, prefix, unwinder):
    root = prefix / "x86_64-conda-linux-gnu/sysroot"
    build_client(work, "cc", f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64",
                 f"-L{root}/lib64")
    for library in (prefix / "lib").glob("lib*.so.*") if unwinder else ():
        if unwinder.startswith("libunwind") or not library.name.startswith("libunwind"):
            shutil.copy(library, work.path)
    result = work.trace(root / "lib64/ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path",
                        f"{root}/lib64:.", "./client")
    assert int(result.stdout.split(".")[1]) < 34
    check_client_trace(work, has_callers=unwinder is not None)
