/* The table of threads. */
/* global d3, run, byId, element, sizeText, countText, percentText */
/* exported drawThreads */
"use strict";

function drawThreads() {
    const peaks = d3.sum(run.flame, site => site[2]), words = new Intl.Collator("en", {numeric: true});
    const columns = [
        {title: "Thread", key: "name"},
        {title: "pid", key: "pid", show: String},
        {title: "tid", key: "tid", show: String},
        {title: "Device", key: "devices"},
        {title: "Streams", key: "streams", show: countText},
        {title: "Allocations", key: "allocations", show: countText},
        {title: "Own peak", key: "peak", show: sizeText},
        {title: "Share at the devices' peaks", key: "atPeak",
            show: bytes => `${sizeText(bytes)} (${percentText(bytes, peaks)})`},
        {title: "Live at the end", key: "live", show: sizeText},
    ];
    const body = element("tbody");
    const rows = run.threads.map(thread => ({thread, row: element("tr", "", ...columns.map(({key, show}) =>
        element("td", show && "number", show ? show(thread[key]) : thread[key])))}));

    function sortBy(column) {
        const before = column.heading.getAttribute("aria-sort");
        const descending = before ? before === "ascending" : Boolean(column.show);
        const compare = column.show ? d3.ascending : words.compare;
        columns.forEach(other => other.heading.removeAttribute("aria-sort"));
        column.heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
        rows.sort((a, b) => compare(a.thread[column.key], b.thread[column.key]) * (descending ? -1 : 1));
        body.replaceChildren(...rows.map(({row}) => row));
    }

    for (const column of columns) {
        column.heading = element("th", column.show && "number", element("button", "", column.title));
        column.heading.firstChild.addEventListener("click", () => sortBy(column));
    }
    byId("threads").append(element("thead", "", element("tr", "", ...columns.map(({heading}) => heading))), body);
    sortBy(columns.find(column => column.key === "peak"));
    if (run.threadCount > rows.length)
        byId("threads-note").textContent =
            `The ${countText(rows.length)} with the highest peaks, of ${countText(run.threadCount, "thread")}.`;
}
