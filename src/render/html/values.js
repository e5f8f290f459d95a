// The table of values. Every value is searched, but only a page of them is in the document.

function showValues(nameOf) {
  const pageSize = 100;
  const [search, count, sort, more, table] = ["search", "count", "sort", "more", "table"].map(
    (id) => document.getElementById(id),
  );
  const body = table.tBodies[0];
  let haystacks;
  let found = [];

  function row([name, type, op, node, bytes, unknown]) {
    const typeCell = element("td", {}, element("code", {}, texts[type]));
    if (unknown !== undefined) typeCell.append(element("small", {}, texts[unknown]));
    return element(
      "tr",
      {},
      element("td", {}, nameOf(name)),
      typeCell,
      element("td", {}, texts[op], element("small", {}, texts[node])),
      element("td", {}, bytes === null ? "" : bytesText(bytes)),
    );
  }

  function showMore() {
    body.append(...found.slice(body.rows.length, body.rows.length + pageSize).map(row));
    const [shown, all] = [body.rows.length, data.values.length];
    more.hidden = shown === found.length;
    count.textContent =
      (found.length === all ? "" : `${grouped(found.length)} of `) +
      `${grouped(all)} value${all === 1 ? "" : "s"}` +
      (more.hidden ? "" : `, ${grouped(shown)} shown`);
  }

  function update() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    found = data.values;
    if (words.length > 0) {
      haystacks ??= data.values.map(([name, type, op, node]) =>
        [name, texts[type], texts[op], texts[node]].join("\n").toLowerCase(),
      );
      found = found.filter((_, index) => words.every((word) => haystacks[index].includes(word)));
    }
    if (sort.parentElement.ariaSort === "descending") {
      found = [...found].sort((a, b) => (b[4] ?? -1) - (a[4] ?? -1));
    }
    body.replaceChildren();
    showMore();
  }

  search.addEventListener("input", update);
  sort.addEventListener("click", () => {
    const heading = sort.parentElement;
    heading.ariaSort = heading.ariaSort === "descending" ? "none" : "descending";
    update();
  });
  more.addEventListener("click", showMore);
  function startSearch(event) {
    if (event.key !== "/" || event.target.matches("input") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  }
  document.addEventListener("keydown", startSearch, { signal });
  update();
}

/** Fills in the report that the document holds. `nameOf` makes the element for a value's name. */
export function showReport(nameOf = (name) => element("code", {}, name), until = undefined) {
  data = JSON.parse(document.getElementById("data").textContent);
  ({ texts } = data);
  signal = until;
  // The table comes first: it may bring a scroll bar, which narrows the plots.
  showValues(nameOf);
  drawPlots();
}
