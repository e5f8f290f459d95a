// A model and its external data as files that the module can read in slices.

import { DimwiseError } from "./error.js";
import type { Files, Surroundings } from "./host.js";
import type { ReadingOptions, Source } from "./options.js";
import { system } from "./system.js";

/** Only workers have it. */
declare const FileReaderSync:
  (new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer }) | undefined;

interface Slices {
  size: number;
  slice(start: number, end: number): Uint8Array;
}

async function slicesOf(source: unknown): Promise<Slices> {
  if (source instanceof Blob && typeof FileReaderSync !== "undefined") {
    const reader = new FileReaderSync();
    return {
      size: source.size,
      slice: (start, end) => new Uint8Array(reader.readAsArrayBuffer(source.slice(start, end))),
    };
  }
  const whole = source instanceof Blob ? await source.arrayBuffer() : source;
  const view = whole instanceof ArrayBuffer ? new Uint8Array(whole) : whole;
  if (!ArrayBuffer.isView(view)) {
    throw new DimwiseError("wrong-type", "a model must be bytes, a Blob, or in Node a path");
  }
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  return { size: bytes.length, slice: (start, end) => bytes.subarray(start, end) };
}

const plain = (path: string) =>
  path
    .split(/[/\\]/)
    .filter((step) => step !== "" && step !== ".")
    .join("/");

/** A model that has no external data with it comes from no folder. */
function folderOf(entries: Map<string, Slices>): Files {
  function find(path: string): Slices {
    const found = entries.get(plain(path));
    if (!found) throw Object.assign(new Error(path), { code: "ENOENT" });
    return found;
  }
  return {
    look: (path) => ({ kind: "file", size: find(path).size }),
    realPath: (path) => (entries.size > 1 ? `/${plain(path)}` : ""),
    open(path) {
      const { size, ...slices } = find(path);
      let position = 0;
      return {
        status: () => ({ kind: "file", size }),
        read(into, offset) {
          const start = offset ?? position;
          const bytes = slices.slice(start, start + into.length);
          into.set(bytes);
          if (offset === null) position += bytes.length;
          return bytes.length;
        },
        close() {},
      };
    },
  };
}

async function filesOf(source: Source, { name, externalData }: ReadingOptions) {
  if (typeof source === "string" || source instanceof URL) {
    if (!externalData) return system.atPath(source);
    throw new DimwiseError("invalid-option", "a model with a path has its externalData beside it");
  }
  const entries = new Map<string, Slices>();
  for (const [location, data] of Object.entries(externalData ?? {})) {
    entries.set(plain(location), await slicesOf(data));
  }
  const path =
    plain(name ?? (source as Partial<File> | null)?.name ?? "")
      .split("/")
      .pop() || "model.onnx";
  entries.set(path, await slicesOf(source));
  return { files: folderOf(entries), path };
}

/** Takes what concerns reading out of the options, and leaves the module's own. */
export async function prepare(source: Source, given: ReadingOptions) {
  const { name, externalData, onProgress, ...options } = given;
  const found = await filesOf(source, { name, externalData });
  if (found.path.includes("\0"))
    throw new DimwiseError("invalid-option", "a path cannot hold a null character");
  // To the library, a lone hyphen is standard input.
  const path = found.path === "-" ? "./-" : found.path;
  const written: Uint8Array[] = [];
  let [total, writtenBytes] = [0, 0];
  const surroundings: Surroundings = {
    files: found.files,
    onRead(file, done, size) {
      if (file !== path) return;
      total = size;
      if (writtenBytes === 0) onProgress?.({ stage: "reading", done, total });
    },
    write(bytes) {
      written.push(bytes.slice());
      writtenBytes += bytes.length;
      onProgress?.({ stage: "writing", done: writtenBytes, total });
    },
  };
  return { path, options, surroundings, written };
}
