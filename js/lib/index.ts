export { type Analysis, analyze, type GivenSizes, type Listing } from "./analysis.js";
export { useWasm } from "./core.js";
export { DimwiseError } from "./error.js";
export type { Guard, GuardOptions, Tensor } from "./guard.js";
export type * from "./json.js";
export type * from "./options.js";
export { annotate, fix, fold, free, type Rewrite } from "./rewrites.js";
