/* The table of pools. */
/* global run, byId, element, sizeText, countText */
/* exported drawPools */
"use strict";

function drawPools() {
    if (!run.poolCount) {
        byId("pools-section").remove();
        return;
    }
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
    if (run.poolCount > rows.length)
        byId("pools-note").textContent = `The first ${countText(rows.length)} of ${countText(run.poolCount)}.`;
}
