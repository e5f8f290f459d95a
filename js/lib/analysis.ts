import { Core } from "./core.js";
import { DimwiseError } from "./error.js";
import { Guard, type GuardOptions } from "./guard.js";
import { type Diff, type Explanation, type Nearest, parse, type Report } from "./json.js";
import type { AnalysisOptions, ReadingOptions, Size, Source } from "./options.js";
import { prepare } from "./sources.js";

interface Made {
  id: number;
  ok: boolean;
}

/** Only inputs and outputs are listed, as by `dimwise check`, unless `allValues` is set. */
export interface Listing {
  allValues?: boolean;
}

/** They replace what the options gave for the same names, and may leave names out. */
export type GivenSizes = Readonly<Record<string, Size>>;

/** The shapes of a model, and the sizes that it accepts. It depends on no file. */
export class Analysis {
  #core: Core;
  #id: number;
  /** No diagnostic is an error. */
  readonly ok: boolean;
  /** Frees its memory now, and not when it is collected. */
  readonly dispose: () => void;

  /** @internal */
  constructor(core: Core, { id, ok }: Made) {
    this.#core = core;
    this.#id = id;
    this.ok = ok;
    this.dispose = core.lend(this, id);
  }

  /** What the program prints with `--json`. */
  json(listing?: Listing): Report {
    return parse(this.jsonText(listing)) as Report;
  }

  jsonText(listing?: Listing): string {
    return this.#text("json", listing);
  }

  /** What the program prints without it. */
  text(listing?: Listing): string {
    return this.#text("text", listing);
  }

  /** The page of `dimwise report`. */
  html(title = ""): string {
    return this.#text("html", { title });
  }

  /** False if the sizes cannot run. */
  accepts(sizes: GivenSizes): boolean {
    return this.runs(sizes) !== false;
  }

  /** True if they run whatever the contents and the sizes left out, false if never, or else null. */
  runs(sizes: GivenSizes = {}): boolean | null {
    return this.#json("runs", { sizes });
  }

  /** The closest sizes that break no condition and no caution. Empty if these break none. */
  nearest(sizes: GivenSizes = {}): Nearest {
    return this.#json("nearest", { sizes });
  }

  /** The closest of the sizes that the model was made for. Empty if these are among them. */
  suggestion(sizes: GivenSizes = {}): Nearest {
    return this.#json("suggestion", { sizes });
  }

  /** Traces a value's shape, or shows a node's demands. */
  explain(name: string): Explanation {
    return this.#json("explain", { name });
  }

  explainText(name: string): string {
    return this.#text("explainText", { name });
  }

  /** The same model under these options in place of its own, without reading it again. */
  with(options: AnalysisOptions): Analysis {
    return new Analysis(this.#core, this.#json("with", { options }));
  }

  /** What text shows: axes that are meant to be equal have one short name. */
  asMeant(): Analysis {
    return new Analysis(this.#core, this.#json("asMeant"));
  }

  /** Whether the callers of this model will work with the next one. */
  diff(next: Analysis): Diff {
    if (next.#core === this.#core) return this.#json("diff", { other: next.#id });
    throw new DimwiseError("usage", "one analysis is from before an internal error: make it again");
  }

  guard(options: GuardOptions = {}): Guard {
    return new Guard(this.#core, this.#id, options);
  }

  #text(call: string, rest: object = {}): string {
    return this.#core.text({ ...rest, call, id: this.#id });
  }

  #json<Reply>(call: string, rest?: object): Reply {
    return parse(this.#text(call, rest)) as Reply;
  }
}

/**
 * Throws a DimwiseError for what is no readable model, and for options that do not fit it. Faults of
 * the model itself are diagnostics.
 */
export async function analyze(
  model: Source,
  options: AnalysisOptions & ReadingOptions = {},
): Promise<Analysis> {
  const { path, options: rest, surroundings } = await prepare(model, options);
  const core = await Core.get();
  return new Analysis(core, core.json({ call: "analyze", path, options: rest }, surroundings));
}
