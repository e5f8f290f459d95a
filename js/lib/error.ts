import type { Nearest, Outcome } from "./json.js";

/** All that dimwise throws. The `code` is stable, and the message is for people. */
export class DimwiseError extends Error {
  override name = "DimwiseError";
  /** For sizes that were refused: the closest everyday ones. */
  declare nearest?: Nearest;
  /** The feed that a guard refused. */
  declare tensor?: string;
  /** What the program prints with `--json`, if it has the same failure. */
  declare json?: Outcome;

  constructor(
    readonly code: string,
    message: string,
    details: Pick<DimwiseError, "nearest" | "tensor" | "json" | "cause"> = {},
  ) {
    super(message);
    Object.assign(this, details);
  }
}

/** @internal */
export function errorOf(json: Outcome): DimwiseError {
  const first = json.diagnostics.find(({ severity }) => severity === "error");
  const details = json.suggestion ? { json, nearest: json.suggestion } : { json };
  return new DimwiseError(first?.code ?? "internal-error", first?.message ?? "", details);
}
