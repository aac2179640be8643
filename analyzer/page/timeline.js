/* The timeline's controls: which device, which stretch of time, and who held the memory at which moment. */
/* global d3, run, byId, element, sizeText, timeText, percentText, siteText, threadText, processText, poolText,
   onResize, CHART, sampleAt, columnsOf, thrashOn, drawChart, rangeTimes, rangesAt */
/* exported COLOURS, MOST_HOLDERS, SHORTEST_SPAN, holderRow, drawTimeline, showInTimeline */
"use strict";

const COLOURS = 7, MOST_HOLDERS = 12, SHORTEST_SPAN = 100, SHORTEST_DRAG = 5;
const SERIES_TEXT = {site: siteText, thread: threadText, process: processText, pool: poolText, card: cardText};
/* `lane` is what is drawn of `device`. `sample` is kept beside `time` because several samples can share a time. */
const view = {device: null, lane: null, whole: null, span: null, time: 0, sample: -1, columns: null, scale: null,
    heights: null};

function sumUp(differences) {
    for (let index = 1; index < differences.length; index++)
        differences[index] += differences[index - 1];
    return differences.reduce((most, value) => Math.max(most, value), 0);
}

function cardText({words, isEstimate}) {
    return isEstimate && isEstimate[view.sample] ? `${words} (an estimate)` : words;
}

/* The same lane, but with all that nvidia-smi would show as its total. */
function wholeCard(lane) {
    const {blocks, idle, driver, other, isEstimate} = lane.cardParts;
    const card = [
        {words: "the program's blocks", bytes: blocks, colour: "var(--series-1)"},
        {words: "idle in pools", bytes: idle, colour: "var(--series-4)"},
        {words: "the driver's own", bytes: driver, colour: "var(--series-3)", isEstimate},
        {words: lane.cardOther, bytes: other, colour: "var(--series-5)", isEstimate},
    ];
    card.forEach(series => series.peak = sumUp(series.bytes));
    sumUp(isEstimate);
    const totals = lane.times.map((time, sample) => d3.sum(card, series => series.bytes[sample]));
    return {...lane, card, totals, peak: d3.max(totals)};
}

function unpack(lane) {
    lane.card = [];
    sumUp(lane.times);
    lane.peak = sumUp(lane.totals);
    for (const dimension of Object.keys(SERIES_TEXT)) {
        for (const series of lane[dimension])
            series.peak = sumUp(series.bytes);
        lane[dimension].sort((left, right) => right.peak - left.peak);
        lane[dimension].slice(0, COLOURS).forEach((series, index) => series.colour = `var(--series-${index})`);
    }
    lane.wholeCard = lane.cardParts && wholeCard(lane);
}

/* Start-up, before the first allocation, is often most of a short run. */
function activeSpan() {
    const times = run.lanes.flatMap(lane => [lane.times[0], lane.times[lane.times.length - 1],
        ...lane.failures.map(failure => failure.time)]).concat(run.marks.map(mark => mark.time), rangeTimes());
    const [from = 0, to = 0] = d3.extent(times), margin = Math.max((to - from) / 50, SHORTEST_SPAN);
    return [Math.max(0, from - margin), to + margin];
}

function holderRow(colour, bytes, total, text) {
    const swatch = element("span", "swatch");
    swatch.style.background = colour || "var(--rest)";
    return element("tr", "", element("td", "", swatch), element("td", "number", sizeText(bytes)),
        element("td", "number faint", percentText(bytes, total)), element("td", "", text));
}

function drawMoment() {
    const {lane, sample, time, span} = view, dimension = byId("dimension").value, total = lane.totals[sample] || 0;
    const held = series => series.bytes[sample] || 0;
    /* The table is the chart's legend too, so a coloured series is listed even when it holds nothing. */
    const listed = lane[dimension].filter(series => held(series) || (series.colour && series.peak))
        .sort((left, right) => held(right) - held(left))
        .filter((series, index) => index < MOST_HOLDERS || series.colour);
    const rest = total - d3.sum(listed, held);
    const when = timeText(time, (span[1] - span[0]) / 1000), ranges = rangesAt(time);
    const text = `At ${total && total === lane.peak ? `the peak, ${when}` : when}, ${lane.label} held ` +
        sizeText(total) + (lane.capacity ? `, ${percentText(total, lane.capacity)} of its capacity` : "") +
        (ranges && `, during ${ranges}`);
    byId("moment").textContent = text;
    byId("holders").replaceChildren(
        ...listed.map(series => holderRow(series.colour, held(series), total, SERIES_TEXT[dimension](series))),
        ...rest > 0 ? [holderRow(null, rest, total, "all others")] : []);
    d3.select("#chart").attr({"aria-valuemin": span[0], "aria-valuemax": span[1], "aria-valuenow": time,
        "aria-valuetext": text});
    d3.select("#chart .cursor").attr({x1: view.scale(time), x2: view.scale(time)});
    d3.select("#chart .level").attr({cx: view.scale(time), cy: view.heights(total)});
    d3.selectAll("#chart .cursor, #chart .level").style("display", time < span[0] || time > span[1] ? "none" : null);
}

function redraw() {
    const {lane, span} = view;
    view.columns = columnsOf(lane, span, Math.max(50, byId("chart").clientWidth - CHART.left - CHART.right));
    /* Idle memory lies on top, so that a leak inside a pool is a slope like any other. */
    const layers = lane[byId("dimension").value].filter(series => series.colour)
        .sort((left, right) => ("idleIn" in left) - ("idleIn" in right));
    const {x, y} = drawChart(byId("chart"), {lane, span, columns: view.columns, layers,
        toCapacity: byId("to-capacity").checked});
    Object.assign(view, {scale: x, heights: y});
    byId("reset-zoom").disabled = span[0] === view.whole[0] && span[1] === view.whole[1];
    drawMoment();
}

function zoomTo(from, to) {
    const length = Math.max(to - from, SHORTEST_SPAN), [first, last] = view.whole;
    const start = Math.max(first, Math.min(from, last - length));
    view.span = length >= last - first ? view.whole : [start, start + length];
    redraw();
}

function pickColumn(index) {
    const column = Math.max(0, Math.min(Math.floor(index), view.columns.length - 1));
    view.sample = view.columns[column].highest;
    view.time = view.scale.invert(CHART.left + column + 0.5);
    drawMoment();
}

/* A pool reaches its peak as it buys a slab, which is then empty. The moment that it is fullest says more, and so
 * does one at which the card's parts are no estimates. */
function pickPeak() {
    const {totals, peak, pool, cardParts} = view.lane, idlePools = pool.filter(series => "idleIn" in series);
    const idle = sample => d3.sum(idlePools, series => series.bytes[sample]);
    const isEstimate = sample => view.lane === view.device ? 0 : cardParts.isEstimate[sample];
    const compare = (left, right) => isEstimate(left) - isEstimate(right) || idle(left) - idle(right);
    view.sample = d3.range(totals.length).filter(sample => totals[sample] === peak)
        .reduce((best, sample) => compare(sample, best) < 0 ? sample : best, totals.indexOf(peak));
    view.time = view.lane.times[view.sample] || view.whole[0];
}

function chooseLane(lane) {
    const spans = thrashOn(lane).slice(0, 3).map(finding => `${finding.kind}, ${finding.message}`).join("; ");
    byId("by-card").hidden = byId("by-card").disabled = !lane.wholeCard;
    if (!lane.wholeCard && byId("dimension").value === "card")
        byId("dimension").value = "site";
    view.device = lane;
    view.lane = byId("dimension").value === "card" ? lane.wholeCard : lane;
    run.lanes.forEach(other => other.button.setAttribute("aria-pressed", other === lane));
    byId("timeline-title").textContent = `Memory over time on ${lane.label}${lane.name && ` (${lane.name})`}`;
    byId("to-capacity").disabled = !lane.capacity;
    /* A nearly empty device would be a flat line. */
    byId("to-capacity").checked = lane.capacity && view.lane.peak * 3 >= lane.capacity;
    byId("chart-key").replaceChildren(...[
        lane.failures.length && element("span", "failure", "failed allocation"),
        spans && element("span", "thrash", `thrashing: ${spans}`),
        run.marks.length && element("span", "mark", "mark"),
        lane.wholeCard && view.lane === lane && element("span", "faint",
            `The whole card held up to ${sizeText(lane.wholeCard.peak)}; colour by its parts to see the rest.`),
        run.ranges.strips.length && element("span", "range", "range" +
            (run.ranges.thinned ? "; short runs are joined" : "") + (run.ranges.hidden ? "; not all fit" : "")),
        run.coarseUntil && element("span", "faint",
            "Coarse: this part was folded, and shows only the blocks that lasted and each stretch's highest total."),
        lane.thinned && element("span", "faint", "Thinned: each stretch keeps its highest and lowest moment."),
    ].filter(entry => entry));
    pickPeak();
    redraw();
}

function showInTimeline({devices, from, to}) {
    const margin = (to - from) / 20 || (view.whole[1] - view.whole[0]) / 20;
    chooseLane(devices.includes(view.device.label) ? view.device
        : run.lanes.find(lane => devices.includes(lane.label)) || view.device);
    view.time = to;
    view.sample = sampleAt(view.lane, to);
    zoomTo(from - margin, to + margin);
    byId("chart").focus();
}

function followPointer(chart) {
    const position = event => Math.max(CHART.left,
        Math.min(event.clientX - chart.getBoundingClientRect().left, view.scale.range()[1]));
    const shade = (x, width) => d3.select("#chart .dragged").attr({x, width});
    let start = null;
    chart.addEventListener("pointerdown", event => {
        start = event.button ? null : position(event);
        chart.setPointerCapture(event.pointerId);
    });
    chart.addEventListener("pointermove", event => {
        if (start !== null)
            shade(Math.min(start, position(event)), Math.abs(start - position(event)));
    });
    chart.addEventListener("pointercancel", () => {
        start = null;
        shade(0, 0);
    });
    chart.addEventListener("pointerup", event => {
        if (start === null)
            return;
        const [left, right] = d3.extent([start, position(event)]);
        start = null;
        shade(0, 0);
        if (right - left < SHORTEST_DRAG)
            pickColumn(left - CHART.left);
        else
            zoomTo(view.scale.invert(left), view.scale.invert(right));
    });
}

function followKeys(chart) {
    const step = pixels => {
        const [from, to] = view.span, column = view.scale(view.time) - CHART.left + pixels;
        const beyond = column < 0 || column >= view.columns.length, time = view.scale.invert(CHART.left + column);
        if (beyond)
            zoomTo(time - (to - from) / 2, time + (to - from) / 2);
        pickColumn(view.scale(time) - CHART.left);
    };
    const zoom = factor => {
        const length = (view.span[1] - view.span[0]) * factor;
        zoomTo(view.time - length / 2, view.time + length / 2);
    };
    const toPeak = () => {
        pickPeak();
        zoom(1);
    };
    const actions = {
        ArrowLeft: event => step(event.shiftKey ? -1 : -10),
        ArrowRight: event => step(event.shiftKey ? 1 : 10),
        Home: () => pickColumn(0),
        End: () => pickColumn(Infinity),
        "+": () => zoom(0.5),
        "=": () => zoom(0.5),
        "-": () => zoom(2),
        p: toPeak,
        P: toPeak,
        Escape: () => zoomTo(...view.whole),
    };
    chart.addEventListener("keydown", event => {
        if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey)
            return;
        event.preventDefault();
        actions[event.key](event);
    });
}

/* All on one scale, so that a device which carries more than the others stands out. */
function laneButton(lane, tallest) {
    const width = 60, button = element("button", "", element("b", "", lane.label));
    const outline = d3.svg.area().interpolate("step-after").x((column, index) => index).y0(1)
        .y1(column => 1 - (lane.totals[column.highest] || 0) / tallest);
    d3.select(button).append("svg").attr({viewBox: `0 0 ${width} 1`, preserveAspectRatio: "none"})
        .append("path").attr("d", outline(columnsOf(lane, view.whole, width + 1)));
    button.append(element("span", "", sizeText(lane.peak)));
    button.title = `${lane.name}: peak ${sizeText(lane.peak)}`;
    button.addEventListener("click", () => chooseLane(lane));
    return button;
}

function drawTimeline() {
    if (!run.lanes.length) {
        byId("timeline").replaceChildren(byId("timeline-title"), element("p", "", "No device was used."));
        return;
    }
    run.lanes.forEach(unpack);
    if (!run.lanes.some(lane => lane.pool.length))
        byId("by-pool").remove();
    view.span = view.whole = activeSpan();
    const tallest = d3.max(run.lanes, lane => lane.peak) || 1;
    byId("lanes").append(...run.lanes.map(lane => lane.button = laneButton(lane, tallest)));
    byId("lanes").hidden = run.lanes.length === 1;
    /* The whole card has a peak and a scale of its own. */
    byId("dimension").addEventListener("change", () =>
        byId("dimension").value === "card" || view.lane !== view.device ? chooseLane(view.device) : redraw());
    byId("to-capacity").addEventListener("change", redraw);
    byId("reset-zoom").addEventListener("click", () => zoomTo(...view.whole));
    followPointer(byId("chart"));
    followKeys(byId("chart"));

    /* It opens on what the worst finding is about. */
    const worst = run.findings[0] || {devices: []};
    const concerned = run.lanes.filter(lane => worst.devices.includes(lane.label));
    const lane = (concerned.length ? concerned : run.lanes).reduce((a, b) => b.peak > a.peak ? b : a);
    if (worst.detector === "oversub")
        byId("dimension").value = lane.process.length > 1 ? "process" : lane.thread.length > 1 ? "thread" : "site";
    /* If the program's blocks were the smaller part of a card that ran out, the rest is the story. */
    const isCrowdedOut = lane.wholeCard && lane.failures.length && lane.peak * 2 < lane.wholeCard.peak;
    if (isCrowdedOut || (lane.wholeCard && worst.kind === "unaccounted"))
        byId("dimension").value = "card";
    chooseLane(lane);
    onResize(byId("chart"), redraw);
}
