// One open model: its answers, its report, and what is made from it.

import type { Report } from "../lib/index.js";
import { during, showProgress } from "./activity.js";
import { byId, callout, type Child, code, element, printable } from "./dom.js";
import { Cancelled, Engine } from "./engine.js";
import { Fields } from "./fields.js";
import { showReport } from "./report.js";
import type { Dims, Model, RewriteKind } from "./tasks.js";
import { answerViews, diffViews, failureView, summaryViews } from "./views.js";

const endings = { annotate: "annotated", fix: "fixed", fold: "folded", free: "freed" };
/** The report waits this many milliseconds for the next key. */
const pause = 150;

/** Runs `work`. Calls that come meanwhile make it run once more, not once each. */
function oneAtATime(work: () => Promise<void>): () => void {
  let [isRunning, isOutdated] = [false, false];
  async function run() {
    for (isRunning = true; isOutdated;) {
      isOutdated = false;
      await work();
    }
    isRunning = false;
  }
  return () => {
    isOutdated = true;
    if (!isRunning) void run();
  };
}

export class Session {
  // A report may take seconds, which must not hold up the answer to a key.
  #answers: Engine;
  #reports: Engine;
  #jobs = new Set<Engine>();
  #general!: Report;
  #fields!: Fields;
  #isClosed = false;
  #timer = 0;
  #reportDims: Dims = {};
  #reportListeners = new AbortController();
  #download = "";

  constructor(readonly model: Model) {
    this.#answers = new Engine(model, showProgress);
    this.#reports = new Engine(model, () => {});
  }

  /** Fails, and leaves the page as it is, if the file is no model. */
  async open(): Promise<void> {
    const answer = this.#answers.ask("answer", {});
    this.#general = (await during(`Reading ${this.model.file.name}`, answer)).report;
  }

  show(): void {
    for (const id of ["report", "answer", "diff", "rewritten"]) byId(id).replaceChildren();
    document.title = `${printable(this.model.file.name)} · dimwise`;
    this.#fields = new Fields(this.#general, () => this.#follow());
    this.#answer();
    this.#report();
  }

  cancel(): void {
    clearTimeout(this.#timer);
    for (const engine of [this.#answers, this.#reports, ...this.#jobs]) engine.stop();
  }

  close(): void {
    this.#isClosed = true;
    this.cancel();
    this.#reportListeners.abort();
    URL.revokeObjectURL(this.#download);
  }

  rewrite(kind: RewriteKind): Promise<void> {
    return this.#fill("rewritten", async () => {
      const dims = kind === "fix" ? this.#fields.inputDims() : {};
      if (kind === "fix" && !Object.values(dims).some((sizes) => typeof sizes === "number")) {
        return [callout("warning", "Nothing to pin.", "Type a size above first.")];
      }
      const options = kind === "free" ? { inputShapes: this.#fields.shapes() } : { dims };
      const name = `${this.model.file.name.replace(/\.onnx$/i, "")}.${endings[kind]}.onnx`;
      const { result, summary } = await this.#job(`Making ${name}`, (engine) =>
        engine.ask("rewrite", kind, options),
      );
      URL.revokeObjectURL(this.#download);
      this.#download = URL.createObjectURL(result);
      const link = element("a", { href: this.#download, download: name }, name);
      link.click();
      return summaryViews(summary, link);
    });
  }

  async compare(next: Model, swap: () => void): Promise<void> {
    await this.#fill("diff", async () => {
      const diff = await this.#job(`Comparing with ${next.file.name}`, (engine) =>
        engine.ask("diff", next),
      );
      return diffViews(diff, this.model.file.name, next.file.name, swap);
    });
    byId("diff").scrollIntoView({ block: "nearest" });
  }

  #follow(): void {
    this.#answer();
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(this.#report, pause);
  }

  #answer = oneAtATime(() =>
    this.#fill("answer", async () => {
      const dims = this.#fields.dims();
      const answer = await during("Trying the sizes", this.#answers.ask("answer", dims));
      return answerViews(answer, this.#general, Object.keys(dims).length > 0, {
        nameOf: (name) => this.#nameOf(name, dims),
        choose: (sizes) => {
          this.#fields.put(sizes);
          this.#follow();
        },
      });
    }),
  );

  #report = oneAtATime(async () => {
    if (this.#isClosed) return;
    const place = byId("report");
    place.ariaBusy = "true";
    try {
      this.#reportDims = this.#fields.dims();
    } catch {
      // The answer tells of it, and the last report stays, greyed.
      return;
    }
    try {
      this.#showReport(
        await during("Making the report", this.#reports.ask("report", this.#reportDims)),
      );
    } catch (error) {
      if (this.#isClosed) return;
      place.replaceChildren(this.#failureView(error, this.#report));
    }
    place.ariaBusy = "false";
  });

  /** The library has escaped all text in it, and the page's policy would run no script from it. */
  #showReport(html: string): void {
    const parsed = new DOMParser().parseFromString(html, "text/html");
    const search = () => byId<HTMLInputElement>("search") as HTMLInputElement | null;
    const [words, wasSearching] = [search()?.value ?? "", document.activeElement === search()];
    const position = scrollY;
    this.#reportListeners.abort();
    this.#reportListeners = new AbortController();
    byId("report").replaceChildren(
      ...parsed.querySelectorAll("body > :is(header, nav, main, #data)"),
    );
    search()!.value = words;
    const dims = this.#reportDims;
    showReport((name) => this.#nameOf(name, dims), this.#reportListeners.signal);
    if (wasSearching) search()!.focus();
    scrollTo({ top: position });
  }

  #nameOf(name: string, dims: Dims): HTMLElement {
    const onclick = () => void this.#explain(name, dims);
    return element(
      "button",
      { className: "link", title: "Explain this shape", onclick },
      code(name),
    );
  }

  async #explain(name: string, dims: Dims): Promise<void> {
    const dialog = byId<HTMLDialogElement>("explanation");
    let view: Child;
    try {
      view = await during(`Explaining ${name}`, this.#answers.ask("explain", name, dims));
    } catch (error) {
      if (error instanceof Cancelled) return;
      view = failureView(error);
    }
    byId("explained").replaceChildren(code(name));
    dialog.querySelector("pre")!.replaceChildren(view);
    dialog.showModal();
  }

  /** A worker of its own gives all its memory back. */
  async #job<Result>(label: string, ask: (engine: Engine) => Promise<Result>): Promise<Result> {
    const engine = new Engine(this.model, showProgress);
    this.#jobs.add(engine);
    try {
      return await during(label, ask(engine));
    } finally {
      engine.stop();
      this.#jobs.delete(engine);
    }
  }

  async #fill(id: string, make: () => Promise<Child[]>): Promise<void> {
    if (this.#isClosed) return;
    const views = await make().catch((error: unknown) => [
      this.#failureView(error, () => void this.#fill(id, make)),
    ]);
    if (!this.#isClosed) byId(id).replaceChildren(...views);
  }

  #failureView(error: unknown, again: () => void): HTMLElement {
    if (!(error instanceof Cancelled)) return failureView(error);
    return callout(
      "",
      "Cancelled.",
      element("button", { className: "link", onclick: again }, "Try again"),
    );
  }
}
