// What the WebAssembly module imports. src/platform/web/host.hpp has the other side.

/** In the order of the module's own. */
const kinds = ["file", "folder", "link", "other"] as const;

export interface Status {
  kind: (typeof kinds)[number];
  size: number;
  device?: number;
  inode?: number;
  milliseconds?: number;
}

export interface OpenFile {
  status(): Status;
  /** A null offset goes on from the last such read. */
  read(into: Uint8Array, offset: number | null): number;
  close(): void;
}

/** Each function may throw an error with a `code` as Node's have. */
export interface Files {
  look(path: string, followsLinks: boolean): Status;
  realPath(path: string): string;
  open(path: string): OpenFile;
}

/** What one call may read and write. */
export interface Surroundings {
  files?: Files;
  /** The bytes are valid only meanwhile. */
  write?: (bytes: Uint8Array) => void;
  onRead?: (path: string, end: number, size: number) => void;
}

const failures: Record<string, number> = { ENOENT: -1, ENOTDIR: -1, EACCES: -2, EPERM: -2 };
const otherFailure = -3;
const notSupported = 52;
const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];

export class Host {
  memory!: WebAssembly.Memory;
  surroundings: Surroundings = {};
  /** What a caller's function threw. It must not pass through the module's frames. */
  thrown: unknown[] = [];
  #open = new Map<number, { path: string; file: OpenFile }>();
  #latest = 0;

  // Addresses from 2 GiB on come as negative numbers.
  bytes(address: number, size?: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.memory.buffer, address >>> 0, size);
  }

  text(address: number): string {
    const rest = this.bytes(address);
    return decoder.decode(rest.subarray(0, rest.indexOf(0)));
  }

  imports(): WebAssembly.Imports {
    const attempt = (action: (files: Files) => number) => {
      if (!this.surroundings.files || this.thrown.length > 0) return otherFailure;
      try {
        return action(this.surroundings.files);
      } catch (error) {
        return failures[(error as { code?: string }).code ?? ""] ?? otherFailure;
      }
    };
    const opened = (id: number) => this.#open.get(id)!;
    const env = {
      host_look: (path: number, follows: number, into: number) =>
        attempt((files) => this.#put(files.look(this.text(path), follows !== 0), into)),
      host_real_path: (path: number, into: number, room: number) =>
        attempt((files) => {
          const real = encoder.encode(files.realPath(this.text(path)));
          this.bytes(into).set(real.subarray(0, room));
          return real.length;
        }),
      host_open: (address: number) =>
        attempt((files) => {
          const path = this.text(address);
          this.#open.set(++this.#latest, { path, file: files.open(path) });
          return this.#latest;
        }),
      host_describe: (id: number, into: number) =>
        attempt(() => this.#put(opened(id).file.status(), into)),
      host_read: (id: number, offset: number, into: number, size: number) =>
        attempt(() => {
          const { path, file } = opened(id);
          const got = file.read(this.bytes(into, size), offset < 0 ? null : offset);
          if (offset >= 0)
            this.#tell(() => this.surroundings.onRead?.(path, offset + got, file.status().size));
          return got;
        }),
      host_close: (id: number) => {
        opened(id).file.close();
        this.#open.delete(id);
      },
      host_write: (address: number, size: number) =>
        this.#tell(() => this.surroundings.write?.(this.bytes(address, size))),
      emscripten_notify_memory_growth: () => {},
    };
    const wasi = {
      random_get: (into: number, size: number) => {
        crypto.getRandomValues(this.bytes(into, size));
        return 0;
      },
      environ_sizes_get: (count: number, size: number) => {
        for (const address of [count, size]) this.bytes(address, 4).fill(0);
        return 0;
      },
    };
    // The C library refers to more than dimwise uses.
    const unused = (given: Record<string, unknown>, result: number) =>
      new Proxy(given, { get: (_, name: string) => given[name] ?? (() => result) });
    return {
      env: unused(env, -notSupported),
      wasi_snapshot_preview1: unused(wasi, notSupported),
    } as WebAssembly.Imports;
  }

  closeAll(): void {
    for (const { file } of this.#open.values()) file.close();
    this.#open.clear();
  }

  #put({ device = 0, inode = 0, size, milliseconds = 0, kind }: Status, into: number): number {
    const numbers = [device, inode, size, milliseconds, kinds.indexOf(kind)];
    new Float64Array(this.memory.buffer, into >>> 0, numbers.length).set(numbers);
    return 0;
  }

  #tell(action: () => void): void {
    try {
      if (this.thrown.length === 0) action();
    } catch (error) {
      this.thrown.push(error);
    }
  }
}
