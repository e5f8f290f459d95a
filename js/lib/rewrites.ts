// Each of these throws a DimwiseError if it is refused. External data stays where it is.

import { Core } from "./core.js";
import { errorOf } from "./error.js";
import type { Summary } from "./json.js";
import type {
  AnnotateOptions,
  FixOptions,
  FreeOptions,
  ReadingOptions,
  RewriteOptions,
  Source,
} from "./options.js";
import { prepare } from "./sources.js";

export interface Rewrite {
  /** The new ONNX file. */
  bytes: Uint8Array<ArrayBuffer>;
  /** What the program prints with `--json`. */
  summary: Summary;
}

async function rewrite(call: string, model: Source, given: ReadingOptions): Promise<Rewrite> {
  const { path, options, surroundings, written } = await prepare(model, given);
  const summary = (await Core.get()).json<Summary>({ call, path, options }, surroundings);
  if (written.length === 0) throw errorOf(summary);
  const bytes = new Uint8Array(written.reduce((sum, part) => sum + part.length, 0));
  let filled = 0;
  for (const part of written) {
    bytes.set(part, filled);
    filled += part.length;
  }
  return { bytes, summary };
}

/** Writes the type and the shape of every value into the model. */
export function annotate(model: Source, options: AnnotateOptions = {}): Promise<Rewrite> {
  return rewrite("annotate", model, options);
}

/** Pins the sizes that `dims` and `inputShapes` give, and updates every shape. */
export function fix(model: Source, options: FixOptions): Promise<Rewrite> {
  return rewrite("fix", model, options ?? {});
}

/** Removes the nodes that only compute sizes. */
export function fold(model: Source, options: RewriteOptions = {}): Promise<Rewrite> {
  return rewrite("fold", model, options);
}

/** Makes a fixed batch, height, width or length dynamic. */
export function free(model: Source, options: FreeOptions = {}): Promise<Rewrite> {
  return rewrite("free", model, options);
}
