// The table of values. Every value is searched, but only a page of them is in the document.

function showValues() {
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
      element("td", {}, element("code", {}, name)),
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
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  update();
}

// The table comes first: it may bring a scroll bar, which narrows the plots.
showValues();
drawPlots();
