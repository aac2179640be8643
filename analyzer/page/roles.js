/* The peak by role. */
/* global run, byId, element, sizeText, timeText, countText, percentText */
/* exported drawRoles */
"use strict";

/* In the order of the roles. What is not in use is pale. */
const ROLE_COLOURS = ["series-1", "series-4", "series-2", "series-3", "rest", "library", "series-5"];

function roleFigure(peak, longest) {
    const roles = peak.roles.map((role, index) => ({...role, colour: `var(--${ROLE_COLOURS[index]})`}))
        .filter(role => role.bytes);
    const bar = element("div", "bar"), key = element("ul");
    for (const {words, bytes, inUse, colour} of roles) {
        const piece = element("span"), swatch = element("span", "swatch");
        piece.style.width = `${100 * bytes / longest}%`;
        piece.style.background = swatch.style.background = colour;
        piece.title = `${words}: ${sizeText(bytes)}`;
        bar.append(piece);
        key.append(element("li", "", swatch, `${words} `, element("b", "", sizeText(bytes)),
            element("span", "faint", inUse ? ` ${percentText(bytes, peak.bytes)}` : " besides")));
    }
    const when = peak.time ? timeText(peak.time, peak.time / 1000) : "the start";
    return element("figure", "",
        element("figcaption", "", `${peak.device} had ${sizeText(peak.bytes)} in use at ${when}`), bar, key);
}

function drawRoles() {
    if (!run.peaks.length) {
        byId("roles-section").remove();
        return;
    }
    /* All on one scale, so that a device which carries more than the others stands out. */
    const longest = Math.max(...run.peaks.map(peak => peak.roles.reduce((sum, role) => sum + role.bytes, 0)));
    const fullest = run.peaks.reduce((most, peak) => peak.bytes > most.bytes ? peak : most);
    byId("roles").append(...run.peaks.map(peak => roleFigure(peak, longest)));
    if (run.peakCount > run.peaks.length)
        byId("roles").append(element("p", "", `And ${countText(run.peakCount - run.peaks.length, "more device")}; `,
            element("code", "", "gputrace-report peak"), " has them all."));
    byId("roles-advice").textContent =
        (run.peaks.length > 1 && fullest.advice.length ? `On ${fullest.device}: ` : "") + fullest.advice.join(" ");
}
