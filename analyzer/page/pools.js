/* The table of pools, each pool's use against what it reserved, and the choice of a moment for its map. */
/* global d3, run, byId, element, sizeText, timeText, countText, lineText, onResize, CHART, COLOURS, MOST_HOLDERS,
   SHORTEST_SPAN, drawAxes, holderRow, segmentsAt, largestGap, drawSegments */
/* exported drawPools */
"use strict";

const POOL_CHART_HEIGHT = 170;
const chosen = {history: null, moment: 0};

function drawPoolTable() {
    const figures = {
        "Blocks": pool => countText(pool.allocations),
        "Most used": pool => sizeText(pool.peakUsed),
        "Most reserved": pool => sizeText(pool.peakReserved),
        "Used at the end": pool => sizeText(pool.used),
        "Idle at the end": pool => sizeText(Math.max(pool.reserved - pool.used, 0)),
    };
    const headings = Object.keys(figures).map(title => element("th", "number", title));
    const rows = run.pools.map(pool => element("tr", "", element("td", "", pool.name), element("td", "", pool.device),
        ...Object.values(figures).map(show => element("td", "number", show(pool)))));
    byId("pools").append(
        element("thead", "", element("tr", "", element("th", "", "Pool"), element("th", "", "Device"), ...headings)),
        element("tbody", "", ...rows));
    byId("pools-note").textContent = [
        run.poolCount > rows.length && `The first ${countText(rows.length)} of ${countText(run.poolCount)}.`,
        run.poolHistoryCount > run.poolHistories.length &&
            `The ${countText(run.poolHistories.length)} largest are drawn below.`,
    ].filter(note => note).join(" ");
}

/* The first of the moments at which the figure `key` is highest. */
function highest(moments, key) {
    return moments.reduce((most, moment) => moment[key] > most[key] ? moment : most);
}

/* html_pools.c describes the rows. */
function unpackHistory(history) {
    const rowsOf = (list, length) => d3.range(0, list.length, length).map(at => list.slice(at, at + length));
    const sum = {time: 0, used: 0, reserved: 0, address: 0}, texts = new Map();
    history.moments = rowsOf(history.moments, 4).map(([time, used, reserved, isMapped], index) =>
        ({index, time: sum.time += time, used: sum.used += used, reserved: sum.reserved += reserved, isMapped}));
    history.stays = rowsOf(history.stays, 5).map(([distance, size, from, length, stack]) => {
        if (stack >= 0 && !texts.has(stack))
            texts.set(stack, lineText(stack));
        return {address: sum.address += distance, size, from, to: from + length, isSegment: stack < 0,
            isMapped: stack === -2, line: texts.get(stack)};
    });
    history.mapped = history.moments.filter(moment => moment.isMapped);
    history.peak = highest(history.mapped, "used");
    history.mostReserved = d3.max(history.moments, moment => moment.reserved);
    const fullest = segmentsAt(history, highest(history.mapped, "reserved").index).map(segment => segment.size);
    history.extent = {mostBytes: d3.sum(fullest), longest: d3.max(fullest) || 0};
    /* A line keeps its colour at every moment. Those that hold the most, for the longest, get one. */
    const weighty = linesOf(history.stays.filter(stay => !stay.isSegment), stay => stay.size * (stay.to - stay.from));
    history.colours = new Map(weighty.slice(0, COLOURS).map(({line}, index) => [line, `var(--series-${index})`]));
}

/* The lines that made the blocks, the heaviest first. */
function linesOf(blocks, weigh) {
    const sums = new Map();
    for (const block of blocks) {
        const {weight, count} = sums.get(block.line) || {weight: 0, count: 0};
        sums.set(block.line, {line: block.line, weight: weight + weigh(block), count: count + 1});
    }
    return [...sums.values()].sort((left, right) => right.weight - left.weight);
}

function historyName({name, device, pid}) {
    return `"${name}" on ${device}${run.processes.length > 1 && pid ? `, pid ${pid}` : ""}`;
}

/* Each column of pixels shows its highest moment, so that no peak is too brief to be seen. */
function curvePath(history, key, x, y) {
    const [left, right] = x.range(), heights = [];
    let next = 0, level = 0;
    for (let column = left; column <= right; column++) {
        let top = level;
        for (; next < history.moments.length && x(history.moments[next].time) < column + 1; next++) {
            level = history.moments[next][key];
            top = Math.max(top, level);
        }
        heights.push(top);
    }
    return d3.svg.area().interpolate("step-after").x((height, index) => left + index).y0(y(0)).y1(y)(heights);
}

function drawCurves(history, container, [from, to]) {
    const width = Math.max(150, container.clientWidth), {moments} = history;
    const margin = Math.max((to - from) / 100, SHORTEST_SPAN);
    const x = d3.scale.linear().domain([Math.max(0, from - margin), to + margin])
        .range([CHART.left, width - CHART.right]);
    const y = d3.scale.linear().domain([0, Math.max(history.mostReserved, 1) * 1.06])
        .range([POOL_CHART_HEIGHT - CHART.bottom, 14]);
    container.replaceChildren();
    const svg = d3.select(container).append("svg").attr({width, height: POOL_CHART_HEIGHT});
    drawAxes(svg, x, y);
    svg.append("path").attr({class: "reserved", d: curvePath(history, "reserved", x, y)});
    svg.append("path").attr({class: "used", d: curvePath(history, "used", x, y)});
    for (const {moment, bytes} of history.failures)
        svg.append("path").attr({class: "failure", d: `M${x(moments[moment].time)},14l-6,-11h12z`})
            .append("title").text(`A request for ${sizeText(bytes)} failed`);
    svg.append("line").attr({class: "chosen", y1: 14, y2: y(0) + 5});
    history.scale = x;
}

function mapNotes(history, moment, drawn) {
    return [
        history.thinned && "This pool changed too often for the page to hold every moment, so the map has " +
            `${countText(history.mapped.length)} of them. They include the peak and the end.`,
        drawn < moment.reserved && "It has too many blocks to draw, so the map and its table show only the " +
            `${sizeText(drawn)} at its lowest addresses.`,
        history.madeUp && "The trace does not say where some blocks lie, so their places are made up.",
    ].filter(note => note).join(" ");
}

function drawMap() {
    const {history, moment} = chosen, segments = segmentsAt(history, moment.index);
    const drawn = d3.sum(segments, segment => segment.size), [from, to] = history.scale.domain();
    const failure = history.failures.find(one => one.moment === moment.index);
    const when = timeText(moment.time, (to - from) / 1000);
    const text = `At ${moment === history.peak ? `its peak, ${when}` : when}, pool ${historyName(history)} used ` +
        `${sizeText(moment.used)} of ${sizeText(moment.reserved)}` +
        (drawn < moment.reserved ? "" : ` in ${countText(segments.length, "segment")}`) +
        (drawn < moment.reserved || history.madeUp ? "" :
            `. Its largest gap was ${sizeText(d3.max(segments, largestGap) || 0)}`) +
        (failure ? `. A request for ${sizeText(failure.bytes)} failed.` : ".");
    byId("map-moment").textContent = text;
    byId("map-note").textContent = mapNotes(history, moment, drawn);
    Object.assign(byId("map-slider"), {max: history.mapped.length - 1, value: history.mapped.indexOf(moment)});
    byId("map-slider").setAttribute("aria-valuetext", text);
    byId("map-failure").hidden = !history.failures.length;
    d3.selectAll("#pool-charts .chosen").style("display", "none");
    d3.select(history.chart).select(".chosen").style("display", null)
        .attr({x1: history.scale(moment.time), x2: history.scale(moment.time)});
    drawSegments(byId("map"), segments, history.extent,
        block => ({colour: history.colours.get(block.line) || "var(--rest)", text: block.line}));
    const lines = linesOf(segments.flatMap(segment => segment.blocks), block => block.size);
    const listed = lines.filter(({line}, index) => index < MOST_HOLDERS || history.colours.has(line));
    const rest = d3.sum(lines, line => line.weight) - d3.sum(listed, line => line.weight);
    byId("map-holders").replaceChildren(
        ...listed.map(({line, weight, count}) =>
            holderRow(history.colours.get(line), weight, moment.used, `${countText(count, "block")} from ${line}`)),
        ...rest > 0 ? [holderRow(null, rest, moment.used, "all others")] : []);
}

function choose(history, moment) {
    Object.assign(chosen, {history, moment});
    run.poolHistories.forEach(other => other.button.setAttribute("aria-pressed", other === history));
    drawMap();
}

/* A click takes the highest moment in its column of pixels, as the chart does, or else the state that held then.
 * Where only some moments are mapped it takes the nearest. */
function momentAt(history, position) {
    const distance = moment => history.scale(moment.time) - position;
    const under = history.mapped.filter(moment => Math.abs(distance(moment)) <= 1);
    if (under.length)
        return highest(under, "used");
    if (history.thinned)
        return history.mapped.reduce((a, b) => Math.abs(distance(b)) < Math.abs(distance(a)) ? b : a);
    return history.mapped.filter(moment => distance(moment) < 0).pop() || history.mapped[0];
}

function poolFigure(history) {
    history.button = element("button", "", `Pool ${historyName(history)}`);
    history.button.addEventListener("click", () => choose(history, history.peak));
    history.chart = element("div", "chart");
    history.chart.addEventListener("click", event =>
        choose(history, momentAt(history, event.clientX - history.chart.getBoundingClientRect().left)));
    return element("figure", "", element("figcaption", "", history.button,
        element("span", "used", `in use, at most ${sizeText(history.peak.used)}`),
        element("span", "reserved", `reserved, at most ${sizeText(history.mostReserved)}`)), history.chart);
}

function drawPools() {
    const histories = run.poolHistories;
    if (!run.poolCount) {
        byId("pools-section").remove();
        return;
    }
    drawPoolTable();
    if (!histories.length) {
        byId("pool-pictures").remove();
        return;
    }
    histories.forEach(unpackHistory);
    byId("pool-charts").append(...histories.map(poolFigure));
    /* All share one stretch of time, so that they can be compared. */
    const span = d3.extent(histories.flatMap(({moments}) => [moments[0].time, moments[moments.length - 1].time]));
    const drawCharts = () => histories.forEach(history => drawCurves(history, history.chart, span));
    const lastFailure = history => history.moments[history.failures[history.failures.length - 1].moment];
    const moves = {
        "map-peak": history => history.peak,
        "map-failure": lastFailure,
        "map-end": history => history.mapped[history.mapped.length - 1],
    };
    for (const [id, move] of Object.entries(moves))
        byId(id).addEventListener("click", () => choose(chosen.history, move(chosen.history)));
    byId("map-slider").addEventListener("input", event =>
        choose(chosen.history, chosen.history.mapped[event.target.value]));
    drawCharts();
    /* It opens on a failure if there is one, since the map is what explains it. */
    const failing = histories.find(history => history.failures.length);
    choose(failing || histories[0], failing ? lastFailure(failing) : histories[0].peak);
    onResize(byId("pool-charts"), () => {
        drawCharts();
        drawMap();
    });
}
