// The plots. Each is a slider over its points: the pointer and the arrow keys move a cursor, and a
// line beneath the plot reads out the point under it.

const margin = { left: 68, right: 14, top: 26, bottom: 24 };
const leastWidth = 200;

/** Round numbers from `low` to `high`, about `count` of them. */
function ticks(low, high, count, leastStep) {
  const rough = Math.max((high - low) / count, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const found = [];
  for (let i = Math.ceil(low / step); i * step <= high; i += 1) found.push(i * step);
  return found;
}

/** Axes from `first` to `last` and from 0 to `most` bytes, in an element of the given size. */
function frame(width, height, first, last, most) {
  const top = Math.max(most, 1);
  const [right, bottom] = [width - margin.right, height - margin.bottom];
  const x = (at) => margin.left + ((right - margin.left) * (at - first)) / (last - first);
  const y = (bytes) => bottom - ((bottom - margin.top) * bytes) / top;
  const svg = shape("svg", { width, height, "aria-hidden": true });

  const unit = unitOf(top);
  for (const tick of ticks(0, top / 1024 ** unit, 5, unit === 0 ? 1 : 0)) {
    const at = y(tick * 1024 ** unit);
    const label = tick === 0 ? "0" : `${Number(tick.toPrecision(6))} ${byteUnits[unit]}`;
    svg.append(
      shape("line", { class: "grid", x1: margin.left, x2: right, y1: at, y2: at }),
      shape("text", { x: margin.left - 8, y: at + 4, "text-anchor": "end" }, label),
    );
  }
  const room = 30 + 8 * grouped(Math.ceil(last)).length;
  for (const tick of ticks(first, last, Math.max(2, (right - margin.left) / room), 1)) {
    const anchor = x(tick) > width - room / 2 + 15 ? "end" : "middle";
    svg.append(
      shape("line", { class: "grid", x1: x(tick), x2: x(tick), y1: bottom, y2: bottom + 4 }),
      shape("text", { x: x(tick), y: height - 6, "text-anchor": anchor }, grouped(tick)),
    );
  }
  return { svg, x, y, right, bottom };
}

/**
 * Keeps a plot drawn at the width of `host`. `draw(width)` gives a frame, `place(index)` a point's
 * position and bytes, and `describe(index)` its words.
 */
function plot(host, { label, count, start, draw, place, describe }) {
  const area = element("div", {
    tabindex: 0,
    role: "slider",
    "aria-label": label,
    "aria-valuemin": 1,
    "aria-valuemax": count,
  });
  const readout = element("p", { class: "readout" });
  const rule = shape("line", { class: "cursor", y1: margin.top });
  const dot = shape("circle", { class: "cursor", r: 4.5 });
  host.append(area, readout);
  let view;
  let current = start;

  function select(index) {
    current = Math.max(0, Math.min(count - 1, index));
    const [at, bytes] = place(current);
    filled(rule, { x1: view.x(at), x2: view.x(at), y2: view.bottom }, []);
    filled(dot, { cx: view.x(at), cy: view.y(bytes) }, []);
    readout.textContent = describe(current);
    filled(area, { "aria-valuenow": current + 1, "aria-valuetext": readout.textContent }, []);
  }

  /** Where many points share a pixel, the highest of them. */
  function indexAt(pixel) {
    let [best, bestDistance, bestBytes] = [0, Infinity, 0];
    for (let index = 0; index < count; index += 1) {
      const [at, bytes] = place(index);
      const distance = Math.round(Math.abs(view.x(at) - pixel));
      if (distance < bestDistance || (distance === bestDistance && bytes > bestBytes)) {
        [best, bestDistance, bestBytes] = [index, distance, bytes];
      }
    }
    return best;
  }

  for (const type of ["pointermove", "pointerdown"]) {
    area.addEventListener(type, (event) => {
      select(indexAt(event.clientX - area.getBoundingClientRect().left));
    });
  }
  area.addEventListener("keydown", (event) => {
    const page = Math.ceil(count / 20);
    const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
    const move = { ...moves, PageDown: -page, PageUp: page, Home: -count, End: count }[event.key];
    if (move === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    select(current + move);
  });

  let drawnWidth;
  function redraw() {
    const width = Math.max(host.clientWidth, leastWidth);
    if (width === drawnWidth) return;
    drawnWidth = width;
    view = draw(drawnWidth);
    view.svg.append(rule, dot);
    area.replaceChildren(view.svg);
    select(current);
  }
  redraw();
  addEventListener("resize", redraw, { signal });
  matchMedia("print").addEventListener("change", redraw, { signal });
}

function plotLiveMemory(host, steps) {
  const bytes = steps.map((step) => step[2]);
  const peak = bytes.reduce((best, held, index) => (held > bytes[best] ? index : best), 0);

  function draw(width) {
    const view = frame(width, 260, 0.5, bytes.length + 0.5, bytes[peak]);
    const { svg, x, y } = view;
    // A column is as high as its highest node, so that no spike is lost.
    const perColumn = Math.ceil(bytes.length / (view.right - margin.left));
    let outline = "";
    for (let first = 0; first < bytes.length; first += perColumn) {
      const column = bytes.slice(first, first + perColumn);
      const top = y(column.reduce((a, b) => Math.max(a, b)));
      outline += `${first === 0 ? `M${x(0.5)} ` : "V"}${top}H${x(first + column.length + 0.5)}`;
    }
    const at = x(peak + 1);
    const side = at > width - 110 ? "end" : at < 150 ? "start" : "middle";
    svg.append(
      shape("path", { class: "area", d: `${outline}V${view.bottom}H${x(0.5)}Z` }),
      shape("path", { class: "line", d: outline }),
      shape("circle", { class: "peak", cx: at, cy: y(bytes[peak]), r: 4.5 }),
      shape(
        "text",
        { class: "peak", x: at, y: y(bytes[peak]) - 11, "text-anchor": side },
        `${host.dataset.peak}: ${bytesText(bytes[peak])}`,
      ),
    );
    return view;
  }

  plot(host, {
    label: "Live memory, node by node",
    count: steps.length,
    start: peak,
    draw,
    place: (index) => [index + 1, bytes[index]],
    describe(index) {
      const [op, name] = steps[index];
      const position = `step ${grouped(index + 1)} of ${grouped(steps.length)}`;
      return `${bytesText(bytes[index])} at ${texts[op]} ${texts[name]}, ${position}`;
    },
  });
}

function plotCurve(host, { symbol, start, points }, limit) {
  const hasTotal = limit !== undefined && points.every((point) => point.total !== null);
  const series = hasTotal ? ["total", "peak"] : ["peak"];
  const highest = Math.max(...points.map((point) => point[series[0]]));
  // A limit far above the curve would flatten it.
  const showsLimit = hasTotal && limit <= 4 * highest;

  // The line leaves out a gap much wider than the others, in which no size was found to run.
  const gaps = points.map((point, index) => index && point.size - points[index - 1].size);
  const usualGap = [...gaps].sort((a, b) => a - b)[gaps.length >> 1];
  const isJoined = gaps.map((gap) => gap > 0 && gap <= 3 * usualGap);

  function draw(width) {
    const most = showsLimit ? Math.max(highest, limit) : highest;
    const view = frame(width, 220, points[0].size, points.at(-1).size, most);
    const { svg, x, y } = view;
    series.forEach((name, place) => {
      const corners = points.map((point) => [x(point.size), y(point[name])]);
      const line = corners.map((corner, index) => `${isJoined[index] ? "L" : "M"}${corner}`);
      const group = shape("g", { class: `series ${name}-series` });
      group.append(
        shape("path", { d: line.join("") }),
        ...corners.map(([cx, cy]) => shape("circle", { cx, cy, r: 2.2 })),
      );
      if (hasTotal) group.append(shape("text", { x: 8 + 56 * place, y: 12 }, `● ${name}`));
      svg.append(group);
    });
    if (showsLimit) {
      const [y1, y2] = [y(limit), y(limit)];
      svg.append(shape("line", { class: "limit", x1: margin.left, x2: view.right, y1, y2 }));
    }
    if (limit !== undefined) {
      const remark = hasTotal ? ", far above" : "; total unknown";
      const words = `limit ${bytesText(limit)}`;
      const place = { class: "limit", x: view.right, y: 12, "text-anchor": "end" };
      svg.append(shape("text", place, showsLimit ? `╌ ${words}` : words + remark));
    }
    return view;
  }

  plot(host, {
    label: `Peak memory by ${symbol}`,
    count: points.length,
    start: Math.max(0, points.findIndex((point) => point.size === start)),
    draw,
    place: (index) => [points[index].size, points[index].peak],
    describe(index) {
      const { size, followers, peak, total } = points[index];
      const sizes = `${symbol} = ${size}${followers && `, ${followers}`}`;
      const verdict = total > limit ? ", over the limit" : "";
      const fit = hasTotal ? `, total ${bytesText(total)}${verdict}` : "";
      return `${sizes}: peak ${bytesText(peak)}${fit}`;
    },
  });
}

function drawPlots() {
  const live = document.getElementById("live");
  if (live) plotLiveMemory(live, data.steps);
  document.querySelectorAll(".curve").forEach((host, index) => {
    plotCurve(host, data.curves[index], data.limit);
  });
}
