// Answers, rewrites and diffs as elements.

import type {
  Cost,
  Diagnostic,
  Diff,
  Figure,
  Report,
  Sizes,
  Summary,
  Value,
} from "../lib/index.js";
import { abridged, callout, type Child, code, element } from "./dom.js";
import { bytesText } from "./report.js";
import type { Answer } from "./tasks.js";

const mostDiagnostics = 4;
const mostOutputs = 12;

const sizesText = (sizes: Sizes) =>
  Object.entries(sizes)
    .map(([name, size]) => `${name} = ${size}`)
    .join(", ");

function typeText({ dtype, shape, kind }: Value): string {
  const axes = shape ? shape.map((size) => size ?? "?").join(", ") : "...";
  return `${kind && kind !== "unknown" ? `${kind} of ` : ""}${dtype ?? "?"} [${axes}]`;
}

function diagnosticViews(diagnostics: Diagnostic[]): Child[] {
  return abridged(diagnostics, mostDiagnostics, ({ severity, message }) =>
    callout(severity, severity, message),
  );
}

export function failureView(error: unknown): HTMLElement {
  return callout("error", "error:", error instanceof Error ? error.message : String(error));
}

function verdictViews({ report, runs }: Answer, general: Report): Child[] {
  if (!report.ok) {
    const errors = report.diagnostics.filter(({ severity }) => severity === "error");
    return abridged(errors, mostDiagnostics, ({ message }) => {
      const [sentence = "", ...details] = message.split("\n");
      return callout("error", sentence, element("small", {}, details.join("\n")));
    });
  }
  const keyOf = ({ code, node }: Diagnostic) => `${code} ${node}`;
  const known = new Set(general.diagnostics.map(keyOf));
  const fresh = report.diagnostics.filter(
    (one) => one.severity === "warning" && !known.has(keyOf(one)),
  );
  const needs = abridged(report.conditions, mostDiagnostics, ({ holds }) =>
    element("small", {}, code(holds)),
  );
  if (runs || report.complete) {
    const hasIndices = report.element_limits.length > 0;
    const verdict = needs.length > 0 ? callout("", "Runs if", ...needs) : callout("good", "Runs.");
    if (hasIndices) verdict.append(element("small", {}, "Its indices must be in range."));
    return [verdict, ...diagnosticViews(fresh)];
  }
  const { op, node, why } = report.incomplete ?? {};
  const doubt = element(
    "small",
    {},
    `No proof that it runs: ${[op, node, why].filter(Boolean).join(" ")}.`,
  );
  const heading = needs.length > 0 ? "Needs at least" : "Breaks no known condition.";
  return [callout("warning", heading, ...needs, doubt), ...diagnosticViews(fresh)];
}

function everydayViews({ everyday, report }: Answer, choose: (sizes: Sizes) => void): Child[] {
  const { below, above, needs_both } = everyday;
  const choices = (needs_both ? [{ ...below, ...above }] : [below, above]).filter(
    (sizes) => sizes !== undefined,
  );
  if (choices.length === 0) return [];
  const buttons = choices.map((sizes) =>
    element(
      "button",
      { className: "action", onclick: () => choose(sizes) },
      code(sizesText(sizes)),
    ),
  );
  return [
    element(
      "h3",
      {},
      report.ok ? "It was made for other sizes. The nearest:" : "The nearest everyday sizes",
    ),
    element("div", { className: "choices" }, ...buttons),
  ];
}

function figureView(cost: Cost, figure: Figure, label: string): HTMLElement {
  const amount = cost[figure] ?? null;
  const most = cost.at_most[figure];
  const cause = cost.unknown[figure];
  let text = typeof cost.peak_bytes === "string" ? "needs more sizes" : "unknown";
  if (typeof amount === "number")
    text = (cost.upper_bounds.includes(figure) ? "≤ " : "") + bytesText(amount);
  else if (typeof most === "number") text = `≤ ${bytesText(most)}`;
  return element(
    "li",
    {},
    element("span", {}, label),
    element("b", { title: cause?.why ?? "" }, text),
  );
}

export interface Actions {
  choose(sizes: Sizes): void;
  nameOf(name: string): Node;
}

export function answerViews(
  answer: Answer,
  general: Report,
  hasSizes: boolean,
  actions: Actions,
): Child[] {
  const { report } = answer;
  const head = [
    ...verdictViews(answer, general),
    ...(hasSizes ? everydayViews(answer, (sizes) => actions.choose(sizes)) : []),
  ];
  if (!report.ok) return head;
  const outputs = abridged(report.outputs, mostOutputs, (name) => {
    const value = report.values[name];
    return element("li", {}, actions.nameOf(name), code(value ? typeText(value) : ""));
  });
  return [
    ...head,
    element("h3", {}, "Outputs"),
    element("ul", { id: "outputs" }, ...outputs),
    element("h3", {}, "Memory"),
    element(
      "ul",
      { id: "figures" },
      figureView(report.cost, "session_bytes", "ONNX Runtime session"),
      figureView(report.cost, "peak_bytes", "Peak of live tensors"),
    ),
  ];
}

export function summaryViews(summary: Summary, link: HTMLElement): Child[] {
  const facts = [
    summary.changed ? "" : "Nothing needed to change.",
    summary.nodes_before === summary.nodes_after
      ? ""
      : `${summary.nodes_before} nodes became ${summary.nodes_after}.`,
    Object.keys(summary.pinned).length > 0 ? `Pinned: ${sizesText(summary.pinned)}.` : "",
    summary.dynamic.length > 0 ? `Dynamic: ${summary.dynamic.join(", ")}.` : "",
    summary.assumptions.length > 0 ? `It assumes ${summary.assumptions.join(" and ")}.` : "",
  ];
  return [
    callout(
      summary.ok ? "good" : "warning",
      "Saved",
      link,
      ...facts.filter(Boolean).map((fact) => `\n${fact}`),
    ),
    ...diagnosticViews(summary.diagnostics.filter(({ severity }) => severity !== "note")),
  ];
}

export function diffViews(diff: Diff, oldName: string, newName: string, swap: () => void): Child[] {
  const callers = `callers of ${oldName}`;
  let verdict = callout("warning", "Unproved.", `Some ${callers} may not work with ${newName}.`);
  if (diff.compatible === true)
    verdict = callout("good", "Fits.", `All ${callers} work with ${newName}.`);
  if (diff.compatible === false)
    verdict = callout("error", "Breaks.", `Some ${callers} do not work with ${newName}.`);
  const rows = abridged(diff.changes, 200, ({ kind, subject, message }) =>
    element(
      "li",
      {},
      element("div", {}, element("b", {}, kind), " ", code(subject)),
      element("span", {}, message),
    ),
  );
  return [
    element("h2", {}, `${oldName} → ${newName}`),
    verdict,
    element("ul", { className: "rows" }, ...rows),
    element("button", { className: "link", onclick: swap }, "Swap old and new"),
  ];
}
