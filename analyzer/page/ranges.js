/* The ranges: as bars under the timeline, and as a table. */
/* global run, byId, element, sizeText, timeText, countText, threadText, sortableTable */
/* exported drawRangeBars, rangeTimes, rangesAt, drawRangeTable */
"use strict";

const RANGE_ROW = 17, LETTER_WIDTH = 6.5, RANGE_SHADES = 3;
const rangeStrips = run.ranges.strips.map(strip => ({...strip, bars: strip.bars.map(
    ([start, end, id, count, peak, left]) => ({start, end, id, name: run.ranges.names[id], count, peak, left}))}));

function barName({name, count}) {
    return (name || "(no name)") + (count > 1 ? ` and ${countText(count - 1, "other run")}` : "");
}

function barTitle(strip, bar) {
    const length = bar.end - bar.start, owner = strip.tid === null ? `all of pid ${strip.pid}` : threadText(strip);
    return `${barName(bar)}: ${timeText(length, length / 100)} on ${owner}\n` +
        `peak ${sizeText(bar.peak)}, left behind ${sizeText(bar.left)}`;
}

function drawBar(group, strip, bar, x, top) {
    const [from, to] = x.domain(), left = x(Math.max(bar.start, from)), width = x(Math.min(bar.end, to)) - left;
    group.append("rect").attr({class: `shade-${bar.id % RANGE_SHADES}`, x: left, y: top, height: RANGE_ROW - 2,
        width: Math.max(width > 3 ? width - 1 : width, 0.7)}).append("title").text(barTitle(strip, bar));
    const letters = [...barName(bar)], room = Math.floor((width - 6) / LETTER_WIDTH);
    if (room >= Math.min(letters.length, 3))
        group.append("text").attr({x: left + 3, y: top + RANGE_ROW - 6})
            .text(letters.length <= room ? letters.join("") : `${letters.slice(0, room - 1).join("")}\u2026`);
}

/* Draws them from `top` downwards, and returns how much room they took. */
function drawRangeBars(svg, x, top) {
    const [from, to] = x.domain(), group = svg.append("g").attr("class", "range-bars");
    rangeStrips.forEach((strip, row) => {
        const above = rangeStrips[row - 1];
        if (!above || above.pid !== strip.pid || above.tid !== strip.tid)
            group.append("text").attr({class: "owner", x: x.range()[0] - 6, y: top + (row + 1) * RANGE_ROW - 6})
                .text(strip.tid === null ? "process" : [...strip.name || String(strip.tid)].slice(0, 9).join(""));
        for (const bar of strip.bars.filter(one => one.end >= from && one.start <= to))
            drawBar(group, strip, bar, x, top + row * RANGE_ROW);
    });
    return rangeStrips.length * RANGE_ROW;
}

/* The first end and the last beginning of each strip. A range around the whole program must not widen the view. */
function rangeTimes() {
    return rangeStrips.filter(({bars}) => bars.length > 1).flatMap(({bars}) => [bars[0].end, bars.at(-1).start]);
}

/* Returns the open ranges as text: a path for each thread, and for each process that has ranges of its own. */
function rangesAt(time) {
    const paths = new Map();
    for (const {pid, tid, bars} of rangeStrips) {
        const bar = bars.findLast(one => one.start <= time && time <= one.end), owner = `${pid} ${tid}`;
        if (bar)
            paths.set(owner, [...paths.get(owner) || [], barName(bar)]);
    }
    return [...new Set([...paths.values()].map(names => names.join(" > ")))].join(", ");
}

function drawRangeTable() {
    const {rows, rowCount} = run.ranges;
    if (!rows.length) {
        byId("ranges-section").remove();
        return;
    }
    sortableTable(byId("ranges"), rows, "peak", [
        {title: "Range", key: "name"},
        {title: "Runs", key: "count", show: countText},
        {title: "Allocations", key: "allocations", show: countText},
        {title: "Peak", key: "peak", show: sizeText},
        {title: "Left behind", key: "left", show: sizeText},
    ]);
    if (rowCount > rows.length)
        byId("ranges-note").append(element("span", "",
            ` These are the ${countText(rows.length)} with the highest figures, of ${countText(rowCount, "range")}.`));
}
