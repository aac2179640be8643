/* Draws a pool's segments at one moment, with the blocks in them. pools.js says which. */
/* global d3, sizeText */
/* exported segmentsAt, largestGap, drawSegments */
"use strict";

const MAP = {rowGap: 4, segmentGap: 4, narrowest: 4, rows: 10, lowestRow: 22, highestRow: 60};

/* In the order of their addresses. Pieces of virtual memory that lie side by side are one segment. */
function segmentsAt(history, moment) {
    const segments = [];
    for (const stay of history.stays.filter(({from, to}) => from <= moment && moment < to)) {
        const last = segments[segments.length - 1];
        if (!stay.isSegment)
            last.blocks.push(stay);
        else if (last && last.isMapped && stay.isMapped && last.address + last.size === stay.address)
            last.size += stay.size;
        else
            segments.push({address: stay.address, size: stay.size, isMapped: stay.isMapped, blocks: []});
    }
    return segments;
}

function largestGap({address, size, blocks}) {
    let largest = 0, start = address;
    for (const block of blocks) {
        largest = Math.max(largest, block.address - start);
        start = block.address + block.size;
    }
    return Math.max(largest, address + size - start);
}

/* Segments follow each other as words do, the largest first. */
function flow(segments, bytesAPixel, width) {
    let row = 0, left = 0;
    return [...segments].sort((a, b) => b.size - a.size).map(segment => {
        const length = Math.min(Math.max(segment.size / bytesAPixel, MAP.narrowest), width);
        if (left + length > width)
            [row, left] = [row + 1, 0];
        const place = {segment, row, left, length};
        left = Math.ceil(left + length) + MAP.segmentGap;
        return place;
    });
}

/* One scale serves all moments, so that a segment keeps its size as the reader moves through them. It fits
 * `mostBytes` into a few rows, and a segment of `longest` bytes into one. */
function drawSegments(container, segments, {mostBytes, longest}, describe) {
    const width = Math.max(50, container.clientWidth - 2);
    const bytesARow = Math.max(mostBytes / MAP.rows, longest, ...segments.map(segment => segment.size), 1);
    const height = Math.min(Math.max(MAP.lowestRow, 120 * bytesARow / mostBytes), MAP.highestRow);
    const places = flow(segments, bytesARow / width, width);
    const rows = places.length ? places[places.length - 1].row + 1 : 0;
    container.replaceChildren();
    const svg = d3.select(container).append("svg").attr({width: width + 2, height: rows * (height + MAP.rowGap)});
    for (const {segment, row, left, length} of places) {
        const used = d3.sum(segment.blocks, block => block.size), scale = length / segment.size;
        const group = svg.append("g")
            .attr({class: "segment", transform: `translate(${left + 1},${row * (height + MAP.rowGap) + 1})`});
        group.append("rect").attr({class: "room", width: length, height}).append("title")
            .text(`A segment of ${sizeText(segment.size)}: ${sizeText(used)} in use, and its largest gap is ` +
                sizeText(largestGap(segment)));
        /* The smallest block keeps a segment from being given back, so each gets a pixel at least. */
        for (const block of segment.blocks) {
            const {colour, text} = describe(block), x = Math.min((block.address - segment.address) * scale, length - 1);
            const blockLength = Math.min(Math.max(block.size * scale, 1), length - x);
            group.append("rect").style("fill", colour)
                .attr({class: blockLength > 4 ? "block edged" : "block", x, width: blockLength, height})
                .append("title").text(`${sizeText(block.size)} from ${text}`);
        }
        group.append("rect").attr({class: "outline", width: length, height});
    }
}
