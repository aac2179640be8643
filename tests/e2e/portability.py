"""What the tests of the shim on another architecture and on another glibc share."""
import os

from harness import MIB, ROOT, line_of

SOURCES = ROOT / "tests/packaging"
ROUTES = {"linked": MIB, "handle": 2 * MIB, "default": 4 * MIB, "next": 8 * MIB}
CHURNED = 2 * 10000


def make(work, *arguments, folder=ROOT, status=0, **variables):
    return work.run("make", "-s", f"-j{os.cpu_count()}", "-C", folder, *arguments, status=status, timeout=900,
                    **{"PREFIX": None, "LIBDIR": None, "DESTDIR": None, "BUILD": None, **variables})


def build_client(work, *compiler):
    """Leaves `client` and its libcuda.so.1 in the workspace."""
    common = [*compiler, "-g", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]
    work.run(*common, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", SOURCES / "driver.c",
             "-o", "libcuda.so.1", status=0)
    work.run(*common, SOURCES / "client.c", "./libcuda.so.1", "-ldl", "-o", "client", status=0)


def check_client_trace(work):
    totals = work.totals()
    assert (totals["allocations"], totals["frees"]) == (CHURNED + len(ROUTES), CHURNED)
    findings = work.json("leaks", "--from", "leaking", status=1)["findings"]
    lines = {route: line_of(SOURCES / "client.c", f"/* {route} */") for route in (*ROUTES, "caller")}
    assert {f["stack"][0]["line"]: f["bytes"] for f in findings} == {lines[r]: ROUTES[r] for r in ROUTES}
    for finding in findings:
        assert finding["stack"][0]["file"].endswith("packaging/client.c")
        assert [frame["line"] for frame in finding["stack"][1:2]] == [lines["caller"]]
