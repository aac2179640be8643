/* A table that sorts by the heading that is clicked. */
/* global d3, element */
/* exported sortableTable */
"use strict";

/* A column has a `title`, the `key` of its value in each item, and for a number a function to `show` it. */
function sortableTable(table, items, firstKey, columns) {
    const words = new Intl.Collator("en", {numeric: true});
    const body = element("tbody");
    const rows = items.map(item => ({item, row: element("tr", "", ...columns.map(({key, show}) =>
        element("td", show && "number", show ? show(item[key]) : item[key])))}));

    function sortBy(column) {
        const before = column.heading.getAttribute("aria-sort");
        const descending = before ? before === "ascending" : Boolean(column.show);
        const compare = column.show ? d3.ascending : words.compare;
        columns.forEach(other => other.heading.removeAttribute("aria-sort"));
        column.heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
        rows.sort((a, b) => compare(a.item[column.key], b.item[column.key]) * (descending ? -1 : 1));
        body.replaceChildren(...rows.map(({row}) => row));
    }

    for (const column of columns) {
        column.heading = element("th", column.show && "number", element("button", "", column.title));
        column.heading.firstChild.addEventListener("click", () => sortBy(column));
    }
    table.append(element("thead", "", element("tr", "", ...columns.map(({heading}) => heading))), body);
    sortBy(columns.find(column => column.key === firstKey));
}
