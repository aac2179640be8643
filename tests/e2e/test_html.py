"""`html`, driven in a real browser."""
import re

import pytest

from browser import Page, chromium
from harness import GPUTRACE, MIB, ROOT, SAMPLES, SIM, line_of
from pictured import (HOSTILE, MILLISECOND, crowded_run, known_run, mapped_run, mark, pooled_run, spiky_run,
                      whole_card_run)
from snapshots import Snapshot
from synthetic import CREATE, DIED, HOST, Trace

LEFT, RIGHT, DOWN, ENTER, ESCAPE, TAB = "\ue012", "\ue014", "\ue015", "\ue007", "\ue00c", "\ue004"


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


@pytest.fixture
def show(work, driver):
    """Opens the page of trace.bin. Whatever the test does, nothing may be logged or fetched."""
    pages = []

    def open_page(*options, **view):
        work.report("html", "-o", "report.html", *options, status=0)
        pages.append(Page(driver, work.path / "report.html", **view))
        return pages[-1]
    yield open_page
    assert pages[-1].console() == []
    assert pages[-1].requests() == [pages[-1].address]


@pytest.fixture
def page(work, show):
    known_run(work.path / "trace.bin")
    return show()


def span(page):
    return [float(page.one("#chart").get_attribute(f"aria-value{end}")) for end in ("min", "max")]


def pointer_at(page, *times):
    """Presses at the first time and lets go at the last."""
    from selenium.webdriver import ActionChains
    chart, (start, end) = page.one("#chart"), span(page)
    left, width = page.each("#chart .band", "[it.getBBox().x, it.getBBox().width]")[0]
    middle = chart.rect["width"] / 2
    offsets = [round(left + width * (time - start) / (end - start) - middle) for time in times]
    ActionChains(page.driver, duration=0).move_to_element_with_offset(chart, offsets[0], 0).click_and_hold() \
        .move_to_element_with_offset(chart, offsets[-1], 0).release().perform()


def press(page, *keys):
    for key in keys:
        page.driver.switch_to.active_element.send_keys(key)


def holders(page):
    return {row[3].split(" ")[0]: row[1] for row in page.rows("#holders") if row[1] != "0 B"}


def boxes(page):
    return {re.split("[ :]", text)[0]: text.rsplit(": ", 1)[1] for text in page.texts("#flame button")}


def test_opens_on_the_verdict_with_stack_source_and_advice(work, show):
    work.run(GPUTRACE, "run", "--device-memory", "256M", "--", SAMPLES / "training", status=1)
    page = show()
    line = line_of("samples/training.c", "the fault")
    assert page.one("h1").text == work.report("check", status=1).stdout.splitlines()[-1]
    assert page.texts(".kind") == ["growing", "fatal", "over-capacity"]
    assert page.one(".finding .frame").text == f"backward samples/training.c:{line}"
    assert page.one(".source mark").text.split() == \
        [str(line), *(ROOT / "samples/training.c").read_text().splitlines()[line - 1].split()]
    assert "clReleaseMemObject" in page.one(".advice").text
    assert "Redistribution and use" in page.texts("#licence")[0]

    assert "_start" not in boxes(page)
    page.one("#fold").click()
    assert boxes(page)["_start"] == "256 MiB (100%)"

    assert show("--no-source").texts(".source") == []
    assert "the fault" not in (work.path / "report.html").read_text()


def test_only_source_files_are_quoted(work, show):
    trace = Trace()
    (work.path / "secret.txt").write_text("inside secret.txt\n")
    (work.path / "code.c").write_text("inside code.c\n")
    (work.path / "link.c").symlink_to("secret.txt")
    for name in ("secret.txt", "link.c", "code.c"):
        trace.define(trace.places, name, 5, lambda: (0, name, str(work.path / name)))
        trace.allocate(MIB, f"{name}:1")
    trace.write(work.path / "trace.bin")
    assert show().texts(".source mark") == ["1  inside code.c"]
    assert "inside secret" not in (work.path / "report.html").read_text()


def test_timeline_starts_at_the_peak_and_stacks_three_ways(page):
    assert "the peak" in page.one("#moment").text and "202 MiB, 79%" in page.one("#moment").text
    assert holders(page) == {"scratch": "128 MiB", "load_weights": "64 MiB", "keep_frame": "10 MiB"}
    page.choose("#dimension", "thread")
    assert holders(page) == {"worker": "128 MiB", "main": "74 MiB"}
    page.choose("#dimension", "process")
    assert holders(page) == {"app": "202 MiB"}
    assert page.texts("#chart .failure") == ["cuMemAlloc of 100 MiB failed"]
    assert page.texts("#chart .mark") == ["halfway"]
    line = float(page.one("#chart .capacity").get_attribute("y1"))
    top, floor = page.each("#chart .band", "[it.getBBox().y, it.getBBox().y + it.getBBox().height]")[0]
    assert (floor - top) / (floor - line) == pytest.approx(202 / 256, abs=0.01)
    page.one("#lanes button:nth-child(2)").click()
    page.choose("#dimension", "site")
    assert holders(page) == {"make_table": "8 MiB"} and page.texts("#chart .failure") == []


def test_drag_zooms_and_click_names_the_holders(page):
    whole = span(page)
    pointer_at(page, 20 * MILLISECOND, 60 * MILLISECOND)
    assert span(page) == pytest.approx([20 * MILLISECOND, 60 * MILLISECOND], abs=MILLISECOND)
    # Leak number n comes at 2 + 11 n milliseconds.
    pointer_at(page, 40 * MILLISECOND)
    assert holders(page) == {"load_weights": "64 MiB", "keep_frame": "3 MiB"}
    page.one("#reset-zoom").click()
    assert span(page) == whole


def test_flame_graph_measures_searches_and_zooms(page):
    page.choose("#measure", "allocated")
    assert boxes(page)["all"] == f"{64 + 8 + 20 + 128} MiB (100%)"
    page.choose("#measure", "leaked")
    assert boxes(page)["all"] == boxes(page)["keep_frame"] == "20 MiB (100%)" and "scratch" not in boxes(page)
    page.choose("#measure", "peak")
    assert boxes(page)["all"] == f"{202 + 8} MiB (100%)"
    page.one("#search").send_keys("WEIGHTS")
    assert page.one("#matches").text == "64 MiB match (30%)"
    match, full = page.one("#flame .match"), page.one("#flame").rect["width"]
    assert match.rect["width"] / full == pytest.approx(64 / 210, abs=0.01)
    match.click()
    assert page.one("#flame .match").rect["width"] == pytest.approx(full, abs=1)
    assert "scratch" not in boxes(page)


def test_threads_sort(page):
    def names():
        return [row[0] for row in page.rows("#threads tbody")]
    assert page.rows("#threads tbody")[0][5:] == ["1", "128 MiB", "128 MiB (61%)", "0 B"]
    page.one("#threads th:nth-child(6) button").click()
    assert names() == ["main", "worker"]
    page.one("#threads th:nth-child(6) button").click()
    assert names() == ["worker", "main"]


def test_keyboard_alone(page):
    def tab_to(selector):
        for _ in range(30):
            press(page, TAB)
            if page.each(selector, "it === document.activeElement") == [True]:
                return
        pytest.fail(f"Tab never reaches {selector}")
    start, end = span(page)
    tab_to("#chart")
    press(page, LEFT)
    assert "scratch" not in holders(page)
    press(page, "p", "+")
    assert holders(page)["scratch"] == "128 MiB"
    assert span(page)[1] - span(page)[0] == pytest.approx((end - start) / 2)
    press(page, ESCAPE)
    assert span(page) == [start, end]
    tab_to("#flame button:first-child")
    press(page, DOWN, RIGHT, DOWN, ENTER)
    assert set(boxes(page)) == {"all", "main", "load_weights", "cuMemAlloc"}
    press(page, ESCAPE)
    assert "scratch" in boxes(page)


def test_names_stay_text(work, show):
    trace = Trace(argv=(HOSTILE, "@@script@@"))
    mark(trace, HOSTILE)
    trace.allocate(MIB, (f"{HOSTILE}:1", "turned\u202eround:2"), thread=HOSTILE)
    trace.write(work.path / "trace.bin")
    page = show()
    for place in ("#processes", ".finding .frame", "#holders", "#chart .mark", "#flame", "#threads"):
        assert HOSTILE in page.texts(place)[0], place
    assert page.texts("img") == [] and len(page.texts("script")) == 3
    assert "turned\\u202eround" in page.texts("#flame")[0]


def test_thinning_keeps_every_peak(work, show):
    spiky_run(work.path / "trace.bin", pairs=40_000, spikes=10)
    page = show()
    totals = page.driver.execute_script("return run.lanes[0].totals")
    assert len(totals) < 80_000 / 4 and "Thinned" in page.one("#chart-key").text
    assert [total // MIB for total in totals if total > MIB] == list(range(101, 111))
    drawn = {float(y) for y in re.findall(r"V([\d.]+)", page.one("#chart .band").get_attribute("d"))}
    assert len(drawn) == 1 + 10
    assert page.texts("#chart .thrash")[0].startswith("churn")


def test_a_process_takes_its_memory_with_it(work, show):
    for pid, size, wait, path in ((100, 4, 10, "trace.bin"), (200, 2, 100, "trace.bin.p200")):
        trace = Trace(pid=pid, pace=MILLISECOND)
        trace.allocate(size * MIB, f"of_{pid}:1", thread=f"thread_{pid}")
        trace.wait(wait)
        trace.write(work.path / path)
    page = show()
    pointer_at(page, 50 * MILLISECOND)
    for dimension, name in (("site", "of_200"), ("thread", "thread_200"), ("process", "app")):
        page.choose("#dimension", dimension)
        assert holders(page) == {name: "2 MiB"}


def test_thousands_of_sites_and_threads_still_add_up(work, show):
    trace, count = Trace(), 6000
    for number in range(count):
        stack = (f"name_{number}_{'<long>' * 50}:1", f"caller_{number}:{number}")
        trace.allocate(MIB, stack, thread=f"t{number}")
    trace.write(work.path / "trace.bin")
    page = show()
    assert (work.path / "report.html").stat().st_size < 5_000_000
    assert boxes(page)["all"] == "5.86 GiB (100%)" and "smaller" in boxes(page)
    narrow = page.one("#flame button:last-child")
    assert "narrower" in narrow.get_attribute("textContent")
    narrow.click()
    assert boxes(page)["caller_0"] == "1 MiB (<1%)"
    assert page.rows("#holders")[-1][1:] == ["5.85 GiB", "100%", "all others"]
    assert "of 6,000 threads" in page.one("#threads-note").text


def test_host_memory_has_its_own_timeline(work, show):
    trace = Trace()
    trace.event(CREATE, 256, 3 * MIB, "pin:1", flags=HOST, device=1)
    trace.write(work.path / "trace.bin", end=DIED)
    page = show()
    assert page.one("h1").text.startswith("INCONCLUSIVE")
    assert page.texts("#lanes button") == ["cuda:00 B", "host3 MiB"]


def test_a_run_without_allocations(work, show):
    work.run(GPUTRACE, "run", "--", "true", status=0)
    assert "No device was used" in show().one("#timeline").text


@pytest.mark.parametrize("scheme, width", [("light", 1280), ("dark", 360)])
def test_fits_and_can_be_read(work, show, scheme, width):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear)) + 0.05
    known_run(work.path / "trace.bin")
    page = show(scheme=scheme, width=width)
    assert page.each("html", "it.scrollWidth") == [width]
    ground = luminance(page.each("body", "getComputedStyle(it).backgroundColor")[0])
    assert (ground < 0.5) == (scheme == "dark")
    for colour in page.each("h1, h2, .help, .kind", "getComputedStyle(it).color"):
        assert max(ground, luminance(colour)) / min(ground, luminance(colour)) >= 4.5


def test_pools_in_the_timeline_the_flame_graph_and_their_table(work, show):
    pooled_run(work.path / "trace.bin", outer=HOSTILE)
    page = show()
    at_peak = {row[3]: row[1] for row in page.rows("#holders") if row[1] != "0 B"}
    assert at_peak['in pool "tensors", from keep_frame (src/app.c:40) \u2190 main (src/app.c:4)'] == "20 MiB"
    assert sorted(at_peak.values()) == ["160 MiB", "20 MiB", "32 MiB", "44 MiB", "8 MiB"]
    page.choose("#dimension", "pool")
    assert [(row[3], row[1]) for row in page.rows("#holders")] == \
        [(f'idle in pool "{HOSTILE}"', "160 MiB"), ('idle in pool "tensors"', "44 MiB"),
         (f'in pool "{HOSTILE}"', "32 MiB"), ('in pool "tensors"', "20 MiB"), ("all others", "8 MiB")]
    for measure, total in ("allocated", 264), ("pooled", 316), ("peak", 264), ("leaked", 256):
        page.choose("#measure", measure)
        assert boxes(page)["all"] == f"{total} MiB (100%)"
    assert "[idle in pool tensors]: 44 MiB (17%)" in page.texts("#flame button")
    assert page.rows("#pools tbody") == [[HOSTILE, "cuda:0", "2", "96 MiB", "256 MiB", "96 MiB", "160 MiB"],
                                         ["tensors", "cuda:0", "40", "30 MiB", "64 MiB", "20 MiB", "44 MiB"]]


def test_a_run_without_pools_offers_none(page):
    assert page.texts("#pools, #by-pool, #pooled, #roles") == []


def test_each_processes_total(work, show):
    crowded_run(work.path)
    assert show().rows(".finding .shares")[1:3] == \
        [["180 MiB", "rank2 (pid 2)"], ["100 MiB", "rank1 (pid 1)"]]


def segments(page):
    """Each segment's blocks, as where they begin and end in hundredths of it."""
    return page.each("#map .segment", """[...it.querySelectorAll('.block')].map(block => {
        const {x, width} = block.getBBox(), whole = it.querySelector('.room').getBBox().width;
        return [Math.round(100 * x / whole), Math.round(100 * (x + width) / whole)];
    })""")


def fragmented_run(path):
    """Two slabs of 100 MiB each serve a temporary of 80 MiB, and keep a block of 10 MiB from just behind it.
    Then a request for 90 MiB fails."""
    trace = Trace(capacity=256 * MIB, pace=MILLISECOND)
    slabs = [trace.allocate(100 * MIB, "grow:10 main:1", (1 + index) << 40) for index in range(2)]
    for slab in slabs:
        trace.pool_allocate("arena", slab, 80 * MIB, "scratch:20 main:2")
        trace.pool_allocate("arena", slab + 80 * MIB, 10 * MIB, "keep:30 main:3")
    trace.wait(10)
    for slab in slabs:
        trace.pool_free("arena", slab)
    trace.wait(10)
    trace.fail(90 * MIB)
    return trace.write(path)


def test_the_map_opens_on_a_failure_and_follows_the_reader(work, show):
    from selenium.webdriver import ActionChains
    fragmented_run(work.path / "trace.bin")
    page = show()
    assert page.one("#map-moment").text.endswith(
        "used 20 MiB of 200 MiB in 2 segments. Its largest gap was 80 MiB. A request for 90 MiB failed.")
    assert segments(page) == [[[80, 90]]] * 2
    assert [row[1:] for row in page.rows("#map-holders")] == \
        [["20 MiB", "100%", "2 blocks from keep (src/app.c:30) \u2190 main (src/app.c:3)"]]
    page.one("#map-peak").click()
    assert segments(page) == [[[0, 80], [80, 90]]] * 2 and "its peak" in page.one("#map-moment").text
    page.one("#map-slider").send_keys(LEFT, LEFT)
    assert segments(page) == [[[0, 80], [80, 90]], []]
    # The chart's 29 ms have the temporaries from 5 to 17, and only the kept blocks after 18.
    chart = page.one("#pool-charts .chart")
    for fraction, used in (0.35, "180 MiB"), (0.8, "20 MiB"):
        ActionChains(page.driver, duration=0).move_to_element_with_offset(
            chart, round(chart.rect["width"] * (fraction - 0.5)), 0).click().perform()
        assert f"used {used} of" in page.one("#map-moment").text
    used, reserved = (page.each(f"#pool-charts path.{name}", "it.getBBox().height")[0]
                      for name in ("used", "reserved"))
    assert used / reserved == pytest.approx(180 / 200, abs=0.01) and page.one("#map-note").text == ""


def test_each_pool_has_its_own_chart_and_map(work, show):
    pooled_run(work.path / "trace.bin", outer=HOSTILE)
    page = show()
    assert page.texts("#pool-charts figcaption > *") == [
        f'Pool "{HOSTILE}" on cuda:0', "in use, at most 96 MiB", "reserved, at most 256 MiB",
        'Pool "tensors" on cuda:0', "in use, at most 30 MiB", "reserved, at most 64 MiB"]
    assert segments(page) == [[[0, 25], [25, 38]]]
    page.one("#pool-charts figure:nth-child(2) button").click()
    page.one("#map-end").click()
    assert "used 20 MiB of 64 MiB in 1 segment. Its largest gap was 44 MiB" in page.one("#map-moment").text


def test_mapped_pieces_are_one_segment_on_the_map(work, show):
    mapped_run(work.path / "trace.bin")
    page = show()
    assert segments(page) == [[[0, 83]]]
    page.one("#map-end").click()
    assert "used 25 MiB of 40 MiB in 1 segment. Its largest gap was 10 MiB" in page.one("#map-moment").text


def test_a_busy_pool_keeps_its_peak_and_says_that_it_is_thinned(work, show):
    trace = Trace()
    slab = trace.allocate(100 * MIB, handle=1 << 40)
    trace.pool_allocate("arena", slab + 90 * MIB, 10 * MIB)
    for round_number in range(60000):
        size = 70 * MIB if round_number == 31337 else MIB
        trace.pool_free("arena", trace.pool_allocate("arena", slab, size))
    trace.write(work.path / "trace.bin")
    page = show()
    assert segments(page) == [[[0, 70], [90, 100]]] and "too often" in page.one("#map-note").text
    assert (work.path / "report.html").stat().st_size < MIB
    page.one("#map-end").click()
    assert segments(page) == [[[90, 100]]]


def test_a_crowded_pool_is_drawn_in_part_and_says_so(work, show):
    trace = Trace()
    slab = trace.allocate(100_000 << 10, handle=1 << 40)
    for index in range(100_000):
        trace.pool_allocate("arena", slab + (index << 10), 1 << 10)
    trace.write(work.path / "trace.bin")
    page = show()
    drawn = len(page.texts("#map .block"))
    assert 10_000 < drawn <= 16_000 and "used 97.7 MiB of 97.7 MiB." in page.one("#map-moment").text
    assert f"only the {drawn / 1024:.1f} MiB at its lowest addresses" in page.one("#map-note").text
    assert (work.path / "report.html").stat().st_size < MIB


def test_every_frame_of_the_users_has_its_source(work, show):
    trace = Trace()
    (work.path / "code.py").write_text("".join(f"line {number}\n" for number in range(1, 100)))
    (work.path / "site-packages").mkdir()
    (work.path / "site-packages/library.py").write_text("in the library\n")
    names = [f"f{depth}" for depth in range(10)]
    for name in [*names, "library"]:
        file = "site-packages/library.py" if name == "library" else "code.py"
        trace.define(trace.places, name, 5, lambda: (1, name, str(work.path / file)))
    trace.allocate(MIB, ("library:1", *(f"{name}:{5 + 9 * depth}" for depth, name in enumerate(names))))
    trace.write(work.path / "trace.bin")
    page, lines = show(), [f"line {5 + 9 * depth}" for depth in range(10)]
    assert [text.split("  ")[1] for text in page.texts(".source mark")] == lines[:8]
    page.one(".whole-stack summary").click()
    page.driver.implicitly_wait(5)
    page.one(".whole-stack mark")
    page.driver.implicitly_wait(0)
    assert [text.split("  ")[1] for text in page.texts(".whole-stack mark")] == lines
    assert "in the library" not in (work.path / "report.html").read_text()


def test_the_peak_by_role_and_the_operation_of_a_tensor(work, show):
    torch, main = "/env/site-packages/torch", "<module> /home/me/project/train.py:"
    snapshot = Snapshot()
    snapshot.add_segment(1 << 40, 100 * MIB)
    snapshot.allocate(1 << 40, 10 * MIB, f"_apply {torch}/nn/modules/module.py:900", main + "1")
    snapshot.allocate((1 << 40) + 10 * MIB, 20 * MIB, f"_init_group {torch}/optim/adam.py:170", main + "2")
    snapshot.allocate((1 << 40) + 30 * MIB, 50 * MIB, "at::_ops::relu::call(at::Tensor const&) ??:0",
                      "forward /env/site-packages/models/llama.py:64",
                      f"_call_impl {torch}/nn/modules/module.py:1500", main + "3")
    snapshot.write(work.path / "trace.bin")
    page = show()
    assert page.texts("#roles li") == ["parameters 10 MiB 13%", "optimizer state 20 MiB 25%",
                                       "activations 50 MiB 63%", "idle cache 20 MiB besides"]
    assert page.each("#roles .bar span", "it.style.width") == ["10%", "20%", "50%", "20%"]
    assert "smaller batch" in page.one("#roles-advice").text
    assert page.one(".finding .frame").text == "in aten::relu"
    assert page.rows("#holders")[0][3] == \
        'in pool "PyTorch", from <module> (.../project/train.py:3), through forward (llama.py:64)'


def card_rows(page):
    return {row[3]: row[1] for row in page.rows("#holders") if row[1] != "0 B"}


def test_the_timeline_splits_the_whole_card_and_marks_estimates(work, show):
    assert whole_card_run(work, 24, 0) == [1024 * MIB, 300 * MIB, 340 * MIB, 0]
    page = show()
    assert "held 1 GiB" in page.one("#moment").text and "up to 1.63 GiB" in page.one("#chart-key").text
    page.choose("#dimension", "card")
    assert "held 1.63 GiB" in page.one("#moment").text
    assert card_rows(page) == {"the program's blocks": "1 GiB", "idle in pools": "300 MiB",
                               "the driver's own (an estimate)": "340 MiB"}
    page.choose("#dimension", "site")
    assert "held 1 GiB" in page.one("#moment").text


def test_a_card_that_others_filled_opens_on_its_parts(work, show):
    ledger = whole_card_run(work, 1500, 1, SIM_CUDA_MEMORY=4096 * MIB, SIM_CUDA_TENANT_BYTES=1536 * MIB,
                            LD_LIBRARY_PATH=f"{SIM}:{SIM}/nvml")
    assert ledger == [1000 * MIB, 300 * MIB, 340 * MIB, 1536 * MIB]
    assert card_rows(show()) == {"the program's blocks": "1000 MiB", "idle in pools": "300 MiB",
                                 "the driver's own": "340 MiB", "other processes or unknown": "1.5 GiB"}


def test_a_card_that_was_never_read_has_no_parts(page):
    assert page.each("#by-card", "it.hidden") == [True] and "whole card" not in page.one("#chart-key").text
