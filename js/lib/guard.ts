import type { Core } from "./core.js";
import { DimwiseError } from "./error.js";
import type { Nearest } from "./json.js";

/** What the guard reads of an `ort.Tensor`. */
export interface Tensor {
  readonly type: string;
  readonly dims: readonly number[];
  readonly data?: unknown;
  readonly location?: string;
}

export interface GuardOptions {
  /** False lets two axes of one name differ, as far as the model runs with that. */
  enforceNames?: boolean;
  /** Also refuse sizes with which a run may fail, depending on contents. */
  refuseCautions?: boolean;
}

interface Checked {
  fault?: { code: string; message: string; tensor: string; nearest?: Nearest };
  shapes: (number[] | null)[];
}

/** Checks what `InferenceSession.run` is to be given. `Analysis.guard` makes one. */
export class Guard {
  #core: Core;
  #id: number;
  #read: Set<string>;
  #outputs: string[];
  /** Frees its memory now, and not when it is collected. */
  readonly dispose: () => void;

  /** @internal */
  constructor(
    core: Core,
    analysis: number,
    { enforceNames = true, refuseCautions = false }: GuardOptions,
  ) {
    const request = { call: "guard", id: analysis, enforceNames, refuseCautions };
    const made = core.json<{ id: number; read: string[]; outputs: string[] }>(request);
    this.#core = core;
    this.#id = made.id;
    this.#read = new Set(made.read);
    this.#outputs = made.outputs;
    this.dispose = core.lend(this, made.id);
  }

  /**
   * Throws a DimwiseError unless the feeds fit. Their elements are read if they are indices or
   * divisors or choose a branch, unless they are on a GPU. Gives the shape that each output will
   * have, or null where the feeds do not determine it.
   */
  check(feeds: Readonly<Record<string, Tensor>>): Record<string, number[] | null> {
    const arrays: ArrayBufferView[] = [];
    const described = Object.entries(feeds).map(([name, tensor]) => {
      if (typeof tensor?.type !== "string" || !Array.isArray(tensor.dims)) {
        throw new DimwiseError("not-a-tensor", `'${name}' must be a tensor, with a type and dims`, {
          tensor: name,
        });
      }
      const isRead = this.#read.has(name) && (tensor.location ?? "cpu").startsWith("cpu");
      const array = isRead && ArrayBuffer.isView(tensor.data) ? arrays.push(tensor.data) - 1 : -1;
      return { name, type: tensor.type, dims: tensor.dims, array };
    });
    const { fault, shapes } = this.#core.withCopies(arrays, (addresses) =>
      this.#core.json<Checked>({
        call: "check",
        id: this.#id,
        outputs: this.#outputs,
        feeds: described.map(({ array, ...feed }) => ({
          ...feed,
          address: addresses[array],
          bytes: arrays[array]?.byteLength,
        })),
      }),
    );
    if (fault) {
      const { code, message, ...details } = fault;
      throw new DimwiseError(code, message, details);
    }
    return Object.fromEntries(this.#outputs.map((name, index) => [name, shapes[index] ?? null]));
  }
}
