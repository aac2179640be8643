/* The flame graph: callers above their callees, each as wide as its bytes. */
/* global run, byId, element, sizeText, percentText, framesOf, frameText */
/* exported drawFlame */
"use strict";

const MEASURES = ["peak", "leaked", "allocated", "pooled"];
const ROW_HEIGHT = 22, NARROWEST_SHARE = 0.002, MOST_BOXES = 4000, MOST_OPENED = 200;
const flame = {root: null, zoomed: null, shown: []};

/* Outermost first. Folding drops the start-up code, and makes one box of each run of library frames. */
function boxesOf(stack, call, fold) {
    const frames = framesOf(stack).reverse(), boxes = [];
    const start = fold ? Math.max(0, frames.findIndex(frame => !frame.library)) : 0;
    const hasOwn = frames.some(frame => !frame.library);
    for (const frame of frames.slice(start)) {
        const text = frameText(frame), last = boxes[boxes.length - 1];
        if (!fold || !frame.library || !hasOwn)
            boxes.push({key: frame.id, kind: frame.library ? "library" : "own", text, inside: [text]});
        else if (last.kind === "library")
            last.inside.push(text);
        else
            boxes.push({key: `[${frame.library}]`, kind: "library", text: `[${frame.library}]`, inside: [text]});
    }
    const text = call === null ? "smaller sites" : call || "allocation";
    return [...boxes, {key: text, kind: "call", text, inside: [text]}];
}

function newNode(parent, {kind, text}) {
    return {parent, kind, text, depth: parent ? parent.depth + 1 : 0, bytes: 0, children: new Map()};
}

/* A folded box matches if any frame inside it does. */
function buildTree() {
    const measure = MEASURES.indexOf(byId("measure").value), wanted = byId("search").value.trim().toLowerCase();
    const root = newNode(null, {kind: "library", text: "all"});
    let matched = 0;
    for (const [stack, call, ...measures] of run.flame) {
        const bytes = measures[measure];
        let node = root, matches = false;
        root.bytes += bytes;
        for (const box of bytes ? boxesOf(stack, call, byId("fold").checked) : []) {
            if (!node.children.has(box.key))
                node.children.set(box.key, Object.assign(newNode(node, box), {key: box.key}));
            node = node.children.get(box.key);
            node.bytes += bytes;
            if (wanted && [box.text, ...box.inside].some(text => text.toLowerCase().includes(wanted)))
                node.matches = matches = true;
        }
        matched += matches ? bytes : 0;
    }
    byId("matches").textContent = !wanted ? ""
        : matched ? `${sizeText(matched)} match (${percentText(matched, root.bytes)})` : "Nothing matches";
    return root;
}

function pathTo(node) {
    const path = [];
    for (; node.parent; node = node.parent)
        path.unshift(node);
    return path;
}

function placeBox(node, left, width, isAbove) {
    const detail = `${node.text}: ${sizeText(node.bytes)} (${percentText(node.bytes, flame.root.bytes)})`;
    const button = element("button", `${node.kind}${node.matches ? " match" : ""}${isAbove ? " above" : ""}`, detail);
    Object.assign(button.style, {left: `${100 * left}%`, width: `${100 * width}%`,
        top: `${node.depth * ROW_HEIGHT}px`});
    /* One stop for the Tab key; the arrows move within. */
    button.tabIndex = node === flame.zoomed ? 0 : -1;
    button.onclick = () => zoomFlame(node);
    button.onfocus = button.onpointerenter = () => byId("flame-detail").textContent = detail;
    flame.shown.push({node, button, left});
}

/* Those too narrow to see share a box, which opens when it is zoomed into. */
function visibleChildren(node) {
    const children = [...node.children.values()].sort((a, b) => b.bytes - a.bytes);
    const narrowest = flame.zoomed.bytes * NARROWEST_SHARE, opened = node === flame.zoomed && node.isRest;
    const isWide = (child, index) => child.bytes >= narrowest || (opened && index < MOST_OPENED);
    const rest = Object.assign(newNode(node, {kind: "library"}), {isRest: true});
    for (const child of children.filter((one, index) => !isWide(one, index))) {
        rest.children.set(child.key, child);
        rest.bytes += child.bytes;
        rest.matches = rest.matches || child.matches;
    }
    rest.text = `${rest.children.size} narrower`;
    const shown = children.filter(isWide).concat(rest.bytes >= narrowest && rest.bytes ? [rest] : []);
    if (node.isRest && !opened)
        return [];
    return shown.map(child => Object.assign(child, {parent: node, depth: node.depth + 1}));
}

function layOutFlame() {
    const {root, zoomed} = flame;
    flame.shown = [];
    for (const node of [root, ...pathTo(zoomed)])
        placeBox(node, 0, 1, node !== zoomed);
    /* Row by row, so that it is the deepest boxes that wait for a zoom when there are too many. */
    for (let next = flame.shown.length - 1; next < flame.shown.length && next < MOST_BOXES; next++) {
        let {left} = flame.shown[next];
        for (const child of visibleChildren(flame.shown[next].node)) {
            placeBox(child, left, child.bytes / zoomed.bytes, false);
            left += child.bytes / zoomed.bytes;
        }
    }
    byId("flame").replaceChildren(...flame.shown.map(box => box.button));
    byId("flame").style.height = `${(flame.shown[flame.shown.length - 1].node.depth + 1) * ROW_HEIGHT}px`;
}

function zoomFlame(node) {
    flame.zoomed = node;
    layOutFlame();
    flame.shown.find(box => box.node === node).button.focus();
}

function rebuildFlame() {
    const path = flame.zoomed ? pathTo(flame.zoomed) : [];
    flame.root = buildTree();
    flame.zoomed = path.reduce((node, step) => node && node.children.get(step.key), flame.root) || flame.root;
    byId("flame-detail").textContent = "";
    layOutFlame();
}

function moveInFlame(event) {
    const index = flame.shown.findIndex(box => box.button === event.target), {node} = flame.shown[index];
    const beside = box => box && box.node.depth === node.depth && box;
    const targets = {
        ArrowLeft: () => beside(flame.shown[index - 1]),
        ArrowRight: () => beside(flame.shown[index + 1]),
        ArrowUp: () => flame.shown.find(box => box.node === node.parent),
        ArrowDown: () => flame.shown.find(box => box.node.parent === node),
        Escape: () => zoomFlame(flame.root),
    };
    if (!targets[event.key] || event.altKey)
        return;
    event.preventDefault();
    const target = targets[event.key]();
    if (target)
        target.button.focus();
}

function drawFlame() {
    /* With one leaking site, that graph would only repeat the finding. */
    if (run.findings.filter(finding => finding.detector === "leak" && finding.standing === "fails").length > 1)
        byId("measure").value = "leaked";
    if (!run.poolCount)
        byId("pooled").remove();
    byId("measure").addEventListener("change", rebuildFlame);
    byId("fold").addEventListener("change", rebuildFlame);
    byId("search").addEventListener("input", rebuildFlame);
    byId("flame").addEventListener("keydown", moveInFlame);
    rebuildFlame();
}
