/* Draws one device's memory over time. timeline.js says what to draw. */
/* global d3, run, sizeText, timeText, countText, drawRangeBars */
/* exported CHART, sampleAt, columnsOf, thrashOn, drawAxes, drawChart */
"use strict";

const CHART = {left: 62, right: 12, top: 30, bottom: 24, height: 280};

/* The newest sample at that time; -1 before the first. */
function sampleAt(lane, time) {
    return d3.bisectRight(lane.times, time) - 1;
}

/* The highest and lowest sample of each column of pixels, so that no peak is too brief to be seen. */
function columnsOf(lane, [from, to], count) {
    const total = sample => lane.totals[sample] || 0;
    let next = d3.bisectLeft(lane.times, from);
    return d3.range(count).map(index => {
        const end = from + (to - from) * (index + 1) / count;
        let highest = next - 1, lowest = highest;
        for (; next < lane.times.length && lane.times[next] <= end; next++) {
            highest = total(next) > total(highest) ? next : highest;
            lowest = total(next) < total(lowest) ? next : lowest;
        }
        return {highest, lowest};
    });
}

function thrashOn(lane) {
    return run.findings.filter(finding => finding.detector === "thrash" && finding.devices.includes(lane.label));
}

function drawAxes(svg, x, y) {
    const times = x.ticks(Math.max(2, (x.range()[1] - x.range()[0]) / 110));
    const step = times.length > 1 ? times[1] - times[0] : 1;
    const fitting = times.filter(time => x(time) < x.range()[1] - 24);
    const sizeStep = 2 ** Math.max(0, Math.ceil(Math.log2(y.domain()[1] / 6)));
    svg.append("g").attr("class", "time-axis").attr("transform", `translate(0,${y(0)})`)
        .call(d3.svg.axis().scale(x).tickValues(fitting).tickFormat(time => timeText(time, step, x.domain()[1])));
    svg.append("g").attr("transform", `translate(${CHART.left},0)`)
        .call(d3.svg.axis().scale(y).orient("left").tickValues(d3.range(0, y.domain()[1], sizeStep))
            .tickFormat(sizeText).innerTickSize(x.range()[0] - x.range()[1]).tickPadding(6));
}

function drawBands(svg, lane, layers, columns, y) {
    const closed = [...columns, columns[columns.length - 1]];
    const band = (low, high) => d3.svg.area().interpolate("step-after").x((column, index) => CHART.left + index)
        .y0((column, index) => y(low(column, index))).y1((column, index) => y(high(column, index)))(closed);
    const total = sample => lane.totals[sample] || 0;
    let floor = closed.map(() => 0);
    const addBand = (colour, ceiling) => {
        svg.append("path").attr("class", "band").style("fill", colour)
            .attr("d", band((column, index) => floor[index], (column, index) => ceiling[index]));
        floor = ceiling;
    };
    for (const layer of layers)
        addBand(layer.colour, closed.map((column, index) => floor[index] + (layer.bytes[column.highest] || 0)));
    addBand("var(--rest)", closed.map(column => total(column.highest)));
    svg.append("path").attr("class", "swing")
        .attr("d", band(column => total(column.lowest), column => total(column.highest)));
}

function addLabel(svg, text, x, y, anchor) {
    return svg.append("text").attr({class: "label", x, y, "text-anchor": anchor}).text(text);
}

function drawMarks(svg, x, y) {
    const [from, to] = x.domain();
    let lastLine = -Infinity, lastLabel = -Infinity;
    for (const {time, name} of run.marks.filter(mark => mark.time >= from && mark.time <= to)) {
        if (x(time) < lastLine + 8)
            continue;
        lastLine = x(time);
        svg.append("line").attr({class: "mark", x1: x(time), x2: x(time), y1: 14, y2: y(0)})
            .append("title").text(name);
        if (x(time) > lastLabel) {
            const label = addLabel(svg, name, x(time), 11, "start"), length = label.node().getComputedTextLength();
            const start = Math.max(lastLabel, 0, Math.min(x(time), x.range()[1] - length));
            lastLabel = start + length + 10;
            label.attr("x", start);
        }
    }
}

/* Only the blocks that lasted are known there, so the colours are veiled. */
function drawCoarsePart(svg, x, y) {
    const [from, to] = x.domain();
    if (run.coarseUntil <= from)
        return;
    const width = x(Math.min(run.coarseUntil, to)) - x(from);
    svg.append("rect").attr({class: "coarse", x: x(from), width, y: CHART.top, height: y(0) - CHART.top});
    if (width > 60)
        addLabel(svg, "coarse", x(from) + width - 4, y(0) - 6, "end");
}

function drawEvents(svg, lane, x) {
    const [from, to] = x.domain();
    for (const finding of thrashOn(lane).filter(span => span.to >= from && span.from <= to)) {
        const left = x(Math.max(finding.from, from)), right = x(Math.min(finding.to, to));
        /* A comb of small blocks on a full device is too fine to see, so its stretch is shaded. */
        svg.insert("rect", ".capacity").attr({class: "thrashing", x: left, width: Math.max(2, right - left), y: 16,
            height: CHART.height - CHART.bottom - 16});
        svg.append("rect").attr({class: "thrash", x: left, width: Math.max(2, right - left), y: 16, height: 5})
            .append("title").text(`${finding.kind}: ${finding.message}`);
    }
    for (const {time, bytes, count, call} of lane.failures.filter(one => one.time >= from && one.time <= to))
        svg.append("path").attr({class: "failure", d: `M${x(time)},${CHART.top + 2}l-6,-11h12z`}).append("title")
            .text(`${call} of ${sizeText(bytes)} failed${count > 1 ? `, and ${countText(count - 1)} more` : ""}`);
}

/* Returns its scales. */
function drawChart(container, {lane, layers, span, columns, toCapacity}) {
    const right = CHART.left + columns.length;
    const highest = d3.max(columns, column => lane.totals[column.highest]) || 0;
    const x = d3.scale.linear().domain(span).range([CHART.left, right]);
    const y = d3.scale.linear().domain([0, Math.max(highest, toCapacity ? lane.capacity : 0, 1) * 1.06])
        .range([CHART.height - CHART.bottom, CHART.top]);
    container.replaceChildren();
    const svg = d3.select(container).append("svg").attr({width: right + CHART.right, height: CHART.height});
    drawAxes(svg, x, y);
    /* Behind the data, or it would hide the very peak that it points at. */
    svg.append("line").attr({class: "cursor", y1: CHART.top, y2: y(0) + 5});
    drawBands(svg, lane, layers, columns, y);
    drawCoarsePart(svg, x, y);
    const capacity = `${lane.label}: capacity ${sizeText(lane.capacity)}`, level = y(lane.capacity);
    if (lane.capacity && level >= CHART.top) {
        svg.append("line").attr({class: "capacity", x1: CHART.left, x2: right, y1: level, y2: level});
        addLabel(svg, capacity, CHART.left + 4, level - 5, "start");
    } else {
        addLabel(svg, lane.capacity ? `${capacity}, above this chart` : lane.label, CHART.left + 4, CHART.top + 6,
            "start");
    }
    const bars = drawRangeBars(svg, x, CHART.height);
    svg.attr("height", CHART.height + bars);
    if (bars)
        svg.select(".cursor").attr("y2", CHART.height + bars);
    drawMarks(svg, x, y);
    drawEvents(svg, lane, x);
    svg.append("rect").attr({class: "dragged", y: CHART.top, height: y(0) - CHART.top, width: 0});
    svg.append("circle").attr({class: "level", r: 4});
    return {x, y};
}
