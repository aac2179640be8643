/* The run's data, and its numbers and names as people read them. Names come from a trace: they only ever
 * become text nodes. */
/* exported run, byId, element, sizeText, timeText, countText, percentText, framesOf, ownFrames, frameText,
   lineText, siteText, threadText, processText, poolText, onResize */
"use strict";

const byId = id => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className)
        made.className = className;
    made.append(...children.filter(child => child));
    return made;
}

function sizeText(bytes) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = 0;
    for (; bytes >= 1023.5; unit++)
        bytes /= 1024;
    return `${bytes >= 99.95 ? Math.round(bytes) : Number(bytes.toPrecision(3))} ${units[unit]}`;
}

/* With as many digits as tell apart two times that lie `step` nanoseconds from each other. */
function timeText(time, step, longest = time) {
    const [length, unit] = longest >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
    const digits = Math.min(9, Math.max(0, Math.ceil(Math.log10(length / Math.max(step, 1)) - 1e-9)));
    return `${(time / length).toFixed(digits)} ${unit}`;
}

function countText(count, noun) {
    const digits = count.toLocaleString("en");
    return noun ? `${digits} ${noun}${count === 1 ? "" : "s"}` : digits;
}

function percentText(part, whole) {
    const percent = whole ? 100 * part / whole : 0;
    return percent && percent < 1 ? "<1%" : `${Math.round(percent)}%`;
}

/* Innermost first. */
function framesOf(node) {
    const frames = [];
    for (; node; node = run.nodes[node][0]) {
        const [name, location, library] = run.frames[run.nodes[node][1]];
        frames.push({id: run.nodes[node][1], name, location, library});
    }
    return frames;
}

/* The user's own, or all if there are none. */
function ownFrames(frames) {
    const own = frames.filter(frame => !frame.library);
    return own.length ? own : frames;
}

function frameText({name, location}) {
    return name && location ? `${name} (${location})` : name || location;
}

/* In a table a path from the root would crowd out all else, so only its last two names are kept. */
function briefText({name, location}) {
    return frameText({name, location: location.replace(/^\/.+\/(?=[^/]+\/[^/]+$)/, ".../")});
}

/* With its caller, since sites often share an allocating helper. */
function lineText(stack) {
    return ownFrames(framesOf(stack)).slice(0, 2).map(briefText).join(" \u2190 ") || "an unknown place";
}

/* One line of the user's can run a whole model, whose sites differ only inside the library that has it. */
function modelText(stack) {
    const frames = framesOf(stack), inside = frames.slice(0, Math.max(frames.findIndex(frame => !frame.library), 0));
    const frame = inside.find(({library, location}) => library.endsWith(".py") && !location.includes("/torch/"));
    return frame ? `, through ${frame.name} (${frame.location.split("/").pop()})` : "";
}

function siteText(site) {
    const place = lineText(site.stack);
    if ("idleIn" in site)
        return `${poolText(site)}, first slab from ${place}${modelText(site.stack)}`;
    return "pool" in site ? `${poolText(site)}, from ${place}${modelText(site.stack)}` : place;
}

function poolText(site) {
    return "idleIn" in site ? `idle in pool "${site.idleIn}"` : `in pool "${site.pool}"`;
}

function processText({name, pid, rank}) {
    return `${name} (${Number.isInteger(rank) ? `rank ${rank}, ` : ""}pid ${pid})`;
}

function threadText({name, pid, tid}) {
    const ids = run.processes.length > 1 ? `pid ${pid}, tid ${tid}` : `tid ${tid}`;
    return name ? `${name} (${ids})` : ids;
}

/* Calls `redraw` whenever the container's width has changed. */
function onResize(container, redraw) {
    let width = container.clientWidth;
    new ResizeObserver(() => {
        if (width !== container.clientWidth)
            requestAnimationFrame(redraw);
        width = container.clientWidth;
    }).observe(container);
}
