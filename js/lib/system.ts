// What differs between a browser and Node. These are the browser's, which node.ts replaces.

import { DimwiseError } from "./error.js";
import type { Files } from "./host.js";

export interface System {
  load(place: string | URL): Promise<BufferSource>;
  atPath(path: string | URL): { files: Files; path: string };
}

export const system: System = {
  async load(place) {
    const response = await fetch(place);
    if (response.ok) return response.arrayBuffer();
    throw new DimwiseError(
      "file-not-found",
      `${String(place)} gives ${response.status}: say with useWasm where dimwise.wasm is`,
    );
  },
  atPath() {
    throw new DimwiseError("usage", "only Node reads a path: fetch the model, and pass its bytes");
  },
};
