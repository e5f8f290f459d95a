// The package in Node, where a model may also be a path.

import fs from "node:fs";
import { sep } from "node:path";
import { fileURLToPath } from "node:url";

import type { Files, Status } from "./host.js";
import { system } from "./system.js";

export * from "./index.js";

function statusOf(stats: fs.Stats): Status {
  let kind: Status["kind"] = stats.isFile() ? "file" : "other";
  if (stats.isDirectory()) kind = "folder";
  if (stats.isSymbolicLink()) kind = "link";
  return {
    kind,
    size: stats.size,
    device: stats.dev,
    inode: stats.ino,
    milliseconds: stats.mtimeMs,
  };
}

const withSlashes = (path: string) => path.replaceAll(sep, "/");

const disk: Files = {
  look: (path, followsLinks) => statusOf(followsLinks ? fs.statSync(path) : fs.lstatSync(path)),
  realPath: (path) => withSlashes(fs.realpathSync.native(path)),
  open(path) {
    const descriptor = fs.openSync(path, "r");
    return {
      status: () => statusOf(fs.fstatSync(descriptor)),
      read: (into, offset) => fs.readSync(descriptor, into, 0, into.length, offset),
      close: () => fs.closeSync(descriptor),
    };
  },
};

system.load = (place) => fs.promises.readFile(place);
system.atPath = (path) => ({
  files: disk,
  path: withSlashes(path instanceof URL ? fileURLToPath(path) : path),
});
