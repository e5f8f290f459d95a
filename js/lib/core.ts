// The WebAssembly module, and calls to it. js/native/call.cpp has the other side.

import { DimwiseError, errorOf } from "./error.js";
import { Host, type Surroundings } from "./host.js";
import { type Outcome, parse } from "./json.js";
import { system } from "./system.js";

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  dimwise_call(request: number): number;
  malloc(size: number): number;
  free(address: number): void;
}

export type Request = { call: string } & Record<string, unknown>;

let compiled: Promise<WebAssembly.Module> | undefined;
let current: Promise<Core> | undefined;

/**
 * Says where dimwise.wasm is, if a bundler has moved it from beside this file. Call it before all
 * else.
 */
export function useWasm(wasm: string | URL | BufferSource): void {
  compiled = compile(wasm);
  current = undefined;
}

async function compile(wasm: string | URL | BufferSource): Promise<WebAssembly.Module> {
  const isPlace = typeof wasm === "string" || wasm instanceof URL;
  return WebAssembly.compile(isPlace ? await system.load(wasm) : wasm);
}

/** JSON would write NaN as null, a Map as nothing, and a bigint not at all. */
function exactly(key: string, value: unknown): unknown {
  if (value instanceof Map) return Object.fromEntries(value);
  if (typeof value !== "bigint" && typeof value !== "number") return value;
  if (Math.abs(Number(value)) <= Number.MAX_SAFE_INTEGER) return Number(value);
  throw new DimwiseError("invalid-option", `${key}: ${value} is not a number below 2**53`);
}

export class Core {
  #failure: DimwiseError | undefined;
  #dropper = new FinalizationRegistry<number>((id) => this.#drop(id));

  private constructor(
    private readonly host: Host,
    private readonly exports: Exports,
  ) {}

  static get(): Promise<Core> {
    return (current ??= Core.#start().catch((error: unknown) => {
      compiled = current = undefined;
      throw error;
    }));
  }

  static async #start(): Promise<Core> {
    compiled ??= compile(new URL("./dimwise.wasm", import.meta.url));
    const host = new Host();
    const instance = await WebAssembly.instantiate(await compiled, host.imports());
    const exports = instance.exports as unknown as Exports;
    host.memory = exports.memory;
    exports._initialize();
    return new Core(host, exports);
  }

  text(request: Request, surroundings: Surroundings = {}): string {
    const encoded = new TextEncoder().encode(`${JSON.stringify(request, exactly)}\0`);
    const reply = this.withCopies([encoded], ([address]) => this.#call(address!, surroundings));
    if (reply.startsWith("-")) throw errorOf(parse(reply.slice(1)) as Outcome);
    return reply.slice(1);
  }

  json<Reply>(request: Request, surroundings?: Surroundings): Reply {
    return parse(this.text(request, surroundings)) as Reply;
  }

  /** The module's memory has a copy of each array while `use` runs. */
  withCopies<Result>(arrays: ArrayBufferView[], use: (addresses: number[]) => Result): Result {
    if (this.#failure) throw this.#failure;
    const addresses: number[] = [];
    try {
      for (const { buffer, byteOffset, byteLength } of arrays) {
        const address = byteLength < 2 ** 31 ? this.exports.malloc(byteLength) >>> 0 : 0;
        if (address === 0) throw new DimwiseError("out-of-memory", "out of memory");
        addresses.push(address);
        this.host.bytes(address).set(new Uint8Array(buffer, byteOffset, byteLength));
      }
      return use(addresses);
    } finally {
      if (!this.#failure) for (const address of addresses) this.exports.free(address);
    }
  }

  /** Drops what the module keeps under this number once `owner` is gone, or the result is called. */
  lend(owner: object, id: number): () => void {
    this.#dropper.register(owner, id);
    return () => this.#drop(id);
  }

  #drop(id: number): void {
    if (!this.#failure) this.text({ call: "drop", id });
  }

  #call(request: number, surroundings: Surroundings): string {
    const outer = this.host.surroundings;
    this.host.surroundings = surroundings;
    let reply;
    try {
      reply = this.host.text(this.exports.dimwise_call(request));
    } catch (cause) {
      // A trap leaves the module's state half changed, so the next model gets a new one.
      const message = `internal error: ${String(cause)}; analyse the model again`;
      this.#failure = new DimwiseError("internal-error", message, { cause });
      this.host.closeAll();
      current = undefined;
      throw this.#failure;
    } finally {
      this.host.surroundings = outer;
    }
    if (this.host.thrown.length > 0) throw this.host.thrown.pop();
    return reply;
  }
}
