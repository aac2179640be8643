/* The verdict and the findings. */
/* global run, byId, element, sizeText, countText, framesOf, ownFrames, siteText, threadText, processText,
   showInTimeline */
/* exported drawVerdict, drawFindings */
"use strict";

const MOST_FRAMES = 8;

function drawVerdict() {
    document.title = `gputrace: ${run.verdict}`;
    byId("verdict").className = run.status;
    byId("verdict").textContent = run.verdict;
    const causes = run.findings.filter(finding => finding.standing === "fails" && !finding.cause);
    byId("meaning").textContent = [...new Set(causes.map(finding => `${finding.meaning}.`))].slice(0, 3).join(" ");
    byId("processes").append(...run.processes.map(line => element("div", "", line)));
    byId("warnings").append(...run.warnings.map(line => element("li", "", line)));
    const totals = [
        ["Peak", sizeText(run.peak)],
        ["Live at the end", sizeText(run.live)],
        ["Allocated", `${sizeText(run.allocated)} in ${countText(run.allocations, "block")}`],
        ...run.failures ? [["Failed", countText(run.failures, "call")]] : [],
    ];
    byId("totals").append(...totals.map(([name, value]) =>
        element("div", "", element("dt", "", name), element("dd", "", value))));
    byId("credits").textContent = `Made by gputrace ${run.version}. Drawn with D3, under this licence.`;
    byId("licence").textContent = run.licence;
}

function frameLine(frame) {
    return element("div", frame.library ? "frame" : "frame own", element("b", "", frame.name || "??"), " ",
        element("span", "faint", frame.location));
}

/* With `around` lines on each side of the frame's own. */
function sourceLines({first, line, lines, edited}, around) {
    const start = Math.max(first, line - around), shown = lines.slice(start - first, line + around - first + 1);
    const indent = Math.min(...shown.filter(text => text.trim()).map(text => text.search(/\S/)));
    const width = String(start + shown.length - 1).length;
    const rows = shown.map((text, index) => element(start + index === line ? "mark" : "span", "",
        `${String(start + index).padStart(width)}  ${text.slice(indent)}`));
    return element("pre", "source", ...rows, edited && element("em", "", "The file has changed since the run."));
}

/* The innermost source is where the memory was made, and gets more room than its callers. That a file has changed
 * is said once. */
function framesWithSource(frames) {
    const files = new Set();
    return frames.flatMap(frame => {
        const source = run.sources[frame.id], file = frame.location.replace(/:\d+$/, "");
        if (!source)
            return [frameLine(frame)];
        const lines = sourceLines({...source, edited: source.edited && !files.has(file)}, files.size ? 1 : 2);
        files.add(file);
        return [frameLine(frame), lines];
    });
}

function stackLines({stack, cut, operation}) {
    const frames = framesOf(stack), own = ownFrames(frames);
    /* Where no frame is the user's, the innermost that has source says more than the plumbing inside it. */
    const first = Math.max(own.findIndex(frame => frame.library && run.sources[frame.id]), 0);
    const shown = own.slice(first, first + MOST_FRAMES), lines = framesWithSource(shown);
    if (operation)
        lines.unshift(element("div", "frame faint", `in ${operation}`));
    if (shown.length < frames.length || cut) {
        const title = `All ${countText(frames.length, "frame")}${cut ? ", cut at GPUTRACE_DEPTH" : ""}`;
        const whole = element("details", "whole-stack", element("summary", "", title));
        whole.addEventListener("toggle", () => whole.append(...framesWithSource(frames)), {once: true});
        lines.push(whole);
    }
    return lines;
}

function shareTable(title, shares, describe, more) {
    const rows = shares.filter(share => share.bytes).map(share =>
        element("tr", "", element("td", "number", sizeText(share.bytes)), element("td", "", describe(share))));
    if (more > 0)
        rows.push(element("tr", "faint", element("td"), element("td", "", `and ${countText(more)} more`)));
    return rows.length ? [element("p", "", title), element("table", "shares", ...rows)] : [];
}

function callLine({call, shares, threads, threadCount, detector, stack}) {
    if (!call && !stack)
        return null;
    const others = threadCount > 1 ? ` and ${countText(threadCount - 1, "other")}` : "";
    return element("p", "", shares && detector === "oversub" && "Mostly from ",
        element("code", "", call || "this site"),
        !shares && threadCount && ` on thread ${threadText(threads[0])}${others}`);
}

function findingCard(finding, index) {
    const show = finding.to && finding.devices.length && element("button", "", "Show in the timeline");
    if (show)
        show.addEventListener("click", () => showInTimeline(finding));
    const card = element("details", `finding ${finding.standing}`,
        element("summary", "", element("span", "kind", finding.kind), `: ${finding.message}`,
            element("span", "standing", finding.standing),
            finding.cause && element("span", "standing", `follows from ${finding.cause}`)),
        (index || finding.standing !== "fails") && element("p", "faint", `${finding.meaning}.`),
        callLine(finding),
        ...stackLines(finding),
        finding.ranges && element("p", "ranges", finding.ranges),
        ...finding.related.flatMap(related => [element("p", "", related.caption), ...stackLines(related)]),
        element("p", "advice", finding.advice.join(" ")),
        finding.doubt && element("p", "", `This does not fail the gate: ${finding.doubt}.`),
        ...shareTable("Held by site:", finding.holders, siteText),
        ...shareTable("Held by process:", finding.shares && finding.processCount > 1 ? finding.processes : [],
            processText, finding.shares && finding.processCount - finding.processes.length),
        ...shareTable("Held by thread:", finding.shares ? finding.threads : [], threadText,
            finding.shares && finding.threadCount - finding.threads.length),
        show && element("p", "", show));
    card.open = !index;
    return card;
}

function drawFindings() {
    const hidden = run.findingCount - run.findings.length;
    byId("findings").append(...run.findings.map(findingCard));
    if (hidden)
        byId("findings").append(element("p", "", `And ${countText(hidden, "smaller finding")}; `,
            element("code", "", "gputrace-report check --format json"), " lists them all."));
    if (!run.findingCount)
        byId("findings").append(element("p", "", "None: no leak, thrashing, oversubscription or bad free was seen."));
}
