// What a worker does for the page. Each worker serves one model.

import * as dimwise from "../lib/index.js";

export interface Model {
  file: File;
  /** External data that came with it. */
  data: File[];
}

export type Dims = Record<string, number | [number, number | null]>;
export type Shapes = Record<string, string[]>;
export type RewriteKind = "annotate" | "fix" | "fold" | "free";

export interface Answer {
  report: dimwise.Report;
  runs: boolean | null;
  everyday: dimwise.Nearest;
}

export class Tasks {
  #analysis: Promise<dimwise.Analysis> | undefined;

  constructor(
    private readonly model: Model,
    private readonly onProgress: (progress: dimwise.Progress) => void,
  ) {}

  answer(dims: Dims): Promise<Answer> {
    return this.#at(dims, (analysis) => ({
      report: analysis.json(),
      runs: analysis.runs(),
      everyday: analysis.suggestion(),
    }));
  }

  report(dims: Dims): Promise<string> {
    return this.#at(dims, (analysis) => analysis.html(this.model.file.name));
  }

  explain(name: string, dims: Dims): Promise<string> {
    return this.#at(dims, (analysis) => analysis.explainText(name));
  }

  async diff(next: Model): Promise<dimwise.Diff> {
    return (await this.#general()).diff(await dimwise.analyze(next.file, this.#reading(next)));
  }

  async rewrite(kind: RewriteKind, options: { dims?: Dims; inputShapes?: Shapes }) {
    const given = { ...(options as object), ...this.#reading(this.model) };
    const { bytes, summary } = await dimwise[kind](this.model.file, given);
    return { result: new Blob([bytes]), summary };
  }

  #reading({ data }: Model): dimwise.ReadingOptions {
    const externalData = Object.fromEntries(data.map((file) => [file.name, file]));
    return { externalData, onProgress: this.onProgress };
  }

  #general(): Promise<dimwise.Analysis> {
    return (this.#analysis ??= dimwise.analyze(this.model.file, this.#reading(this.model)));
  }

  async #at<Result>(dims: Dims, use: (analysis: dimwise.Analysis) => Result): Promise<Result> {
    const general = await this.#general();
    const sized = Object.keys(dims).length > 0 ? general.with({ dims }) : undefined;
    const meant = (sized ?? general).asMeant();
    try {
      return use(meant);
    } finally {
      meant.dispose();
      sized?.dispose();
    }
  }
}
