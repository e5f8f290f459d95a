// What callers can say. Each option is a flag of the program, which docs/cli.md describes.

/** The bytes of an ONNX file, a `File` or a `Blob`, or in Node a path or a `file:` URL. */
export type Source = ArrayBufferView | ArrayBuffer | Blob | string | URL;

export type Size = number | bigint;
/** A number of bytes, or a text such as "512MiB". */
export type Amount = Size | string;

export interface Progress {
  stage: "reading" | "writing";
  /** Bytes so far. Reading steps over the weights. */
  done: number;
  /** The size of the model's file. */
  total: number;
}

export interface ReadingOptions {
  /** What messages call a model that is no `File` and has no path. */
  name?: string;
  /** For such a model or a `File`: its external data, by location. Shapes seldom need it. */
  externalData?: Record<string, Exclude<Source, string | URL>>;
  /** What it throws ends the work, and reaches the caller. */
  onProgress?: (progress: Progress) => void;
}

export interface CommonOptions {
  runtime?: "onnxruntime" | "onnxruntime-1.24" | "onnxruntime-1.32" | "onnx";
  freezeInitializers?: boolean;
  /** False leaves out the assumptions that a rewrite stored in the model. */
  storedAssumptions?: boolean;
  strict?: boolean;
  maxMemory?: Amount;
}

export interface SizeOptions extends CommonOptions {
  /** A size, or the least and the greatest, with null for no limit. */
  dims?: Record<string, Size | readonly [Size, Size | null]>;
  /** By input. Null or -1 leaves an axis free. */
  inputShapes?: Record<string, readonly (Size | null)[]>;
  assume?: string | readonly string[];
  /** The elements of small inputs, as numbers or formulas. */
  values?: Record<string, Size | boolean | string | readonly (Size | boolean | string)[]>;
}

export interface AnalysisOptions extends SizeOptions {
  bodies?: boolean;
  tieAxes?: boolean;
}

export interface RewriteOptions extends SizeOptions, ReadingOptions {
  trustNames?: boolean;
  /** False adds no nodes that fail on inputs which the options rule out. */
  checks?: boolean;
  rename?: Record<string, string>;
}

export interface AnnotateOptions extends RewriteOptions {
  tolerateErrors?: boolean;
}

export interface FixOptions extends RewriteOptions {
  static?: boolean;
  maxConstant?: Amount;
}

export interface FreeOptions extends CommonOptions, ReadingOptions {
  /** Names are the axes to free: `{ image: ["batch", 3, "height", "width"] }`. Without it, the batch is. */
  inputShapes?: Record<string, readonly (Size | string | null)[]>;
  outputShapes?: Record<string, readonly (Size | string | null)[]>;
  exportedAt?: Record<string, Size>;
  keep?: string | readonly string[];
}
