"""The HTML report of ten million events: its size, and how long Chromium takes to draw it."""
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from browser import Page, chromium  # noqa: E402
from harness import BUILD, Workspace  # noqa: E402

STACKS, LIVE_BLOCKS, PAIRS, THREADS, ROUNDS = 256, 20_000, 5_000_000, 64, 5
# The scripts have run by the load event, and the second frame after it begins when the first is painted.
AFTER_PAINT = "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](performance.now())))"

with tempfile.TemporaryDirectory() as folder, chromium() as driver:
    work = Workspace(Path(folder))
    work.trace(BUILD / "bench/workload", "gpu", STACKS, LIVE_BLOCKS, PAIRS, THREADS, LD_LIBRARY_PATH=None)
    totals = work.totals()
    began = time.monotonic()
    work.report("html", "-o", "report.html", status=0)
    writing, page, draws = time.monotonic() - began, work.path / "report.html", []
    for _ in range(ROUNDS):
        opened = Page(driver, page)
        draws.append(driver.execute_async_script(AFTER_PAINT) / 1000)
        assert opened.texts("#chart .band") and opened.texts("#threads td") and not opened.console()
    print(f"page: {totals['allocations'] + totals['frees']:,} events, written in {writing:.1f} s, "
          f"{page.stat().st_size / 1e6:.2f} MB, drawn in {statistics.median(draws):.2f} s "
          f"(median of {ROUNDS}, at most {max(draws):.2f} s)")
