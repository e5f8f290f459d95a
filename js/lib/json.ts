// The JSON of the program, schema 1. docs/cli.md describes every key.

/** A number, a formula in Python's syntax, or null if it is unknown. From 2**53 on, a number is a string. */
export type Dim = number | string | null;
export type Sizes = Record<string, number>;

export interface AtNode {
  node: string | null;
  op: string | null;
}

export interface Cause extends AtNode {
  why: string;
}

export interface Diagnostic extends AtNode {
  severity: "error" | "warning" | "note";
  code: string;
  message: string;
}

export interface Value {
  kind?: "unknown" | "sequence" | "optional" | "map";
  dtype: string | null;
  shape: Dim[] | null;
  length?: Dim;
  cases?: { when: string; shape: Dim[] | null }[];
  has_default?: true;
  declared?: true;
  unknown?: Cause;
}

export type NamedValue = Value & { name: string };

export interface Condition extends Cause {
  holds: string;
  kernel?: true;
  cause?: string;
}

/** Each side names only the sizes that change. It is absent if there are none in its direction. */
export interface Nearest {
  below?: Sizes;
  above?: Sizes;
  needs_both?: true;
}

export type Figure =
  | "weight_bytes"
  | "parameters"
  | "macs"
  | "peak_bytes"
  | "scratch_bytes"
  | "copied_bytes"
  | "total_bytes"
  | "session_bytes"
  | "session_bytes_without_pattern"
  | "session_bytes_with_changing_sizes";

export interface Cost extends Record<Figure, Dim> {
  upper_bounds: Figure[];
  at_most: Partial<Record<Figure, Dim>>;
  unknown: Partial<Record<Figure, Cause>>;
}

export interface Outcome {
  schema: 1;
  ok: boolean;
  diagnostics: Diagnostic[];
  nearest?: Nearest;
  suggestion?: Nearest;
  [key: string]: unknown;
}

export interface Report extends Outcome {
  complete: boolean;
  incomplete?: Cause;
  inputs: string[];
  outputs: string[];
  symbols: Record<string, { from: "input" | "data"; min: Dim; max: Dim; dim_param?: string }>;
  where?: Record<string, string>;
  conditions: Condition[];
  cautions: Condition[];
  assumptions: string[];
  everyday: string[];
  ties: Record<string, string[]>;
  values: Record<string, Value>;
  element_limits: (AtNode & { input: string; min: Dim; max: Dim })[];
  cost: Cost;
}

export interface Explanation extends Outcome, AtNode {
  value?: NamedValue;
  axes?: (AtNode & { size: Dim; value: string; axis: number | null })[][];
  reads: NamedValue[];
  gives: NamedValue[];
  conditions: Condition[];
  cautions: Condition[];
}

export interface Summary extends Outcome {
  changed: boolean;
  nodes_before: number;
  nodes_after: number;
  pinned: Sizes;
  dynamic: string[];
  inputs?: NamedValue[];
  outputs?: NamedValue[];
  conditions: Condition[];
  assumptions: string[];
  checks: string[];
}

export interface Diff extends Outcome {
  /** Null if there is no proof either way. */
  compatible: boolean | null;
  changes: {
    kind: "breaks" | "unproved" | "note";
    code: string;
    subject: string;
    message: string;
  }[];
}

/** @internal A double would round a large integer, so that stays a string, as a formula is. */
export function parse(text: string): unknown {
  const quoted = (token: string) =>
    token.startsWith('"') || /[.e]/.test(token) || Number.isSafeInteger(Number(token))
      ? token
      : `"${token}"`;
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/g;
  return JSON.parse(/\d{16}/.test(text) ? text.replace(tokens, quoted) : text);
}
