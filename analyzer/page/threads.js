/* The table of threads. */
/* global d3, run, byId, sizeText, countText, percentText, sortableTable */
/* exported drawThreads */
"use strict";

function drawThreads() {
    const peaks = d3.sum(run.flame, site => site[2]);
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
    sortableTable(byId("threads"), run.threads, "peak", columns);
    if (run.threadCount > run.threads.length)
        byId("threads-note").textContent =
            `The ${countText(run.threads.length)} with the highest peaks, of ${countText(run.threadCount, "thread")}.`;
}
