// Holds the package to the program, byte for byte: node compare.js PROGRAM FOLDER...

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";

import * as dimwise from "../dist/lib/node.js";

const [program, ...folders] = process.argv.slice(2);

function native(...words) {
  return spawnSync(program, words, { maxBuffer: 2 ** 31 }).stdout;
}

/** The program's name for an option is not the package's. */
const flags = {
  "--dim": "dims",
  "--input-shape": "inputShapes",
  "--assume": "the assumption",
  "--value": "values",
  "--freeze-initializers": "freezeInitializers",
  "--tie-axes": "tieAxes",
};
const respelt = (text) =>
  Buffer.from(text)
    .toString()
    .replace(/--[a-z-]+/g, (flag) => flags[flag] ?? flag);

async function differences(model) {
  const json = respelt(native("shapes", model, "--json"));
  let analysis;
  try {
    analysis = await dimwise.analyze(model);
  } catch (error) {
    return JSON.stringify(error.json) === JSON.stringify(JSON.parse(json))
      ? []
      : [`failure (${error.message})`];
  }
  const same = {
    shapes: json === respelt(`${analysis.jsonText({ allValues: true })}\n`),
    report: respelt(native("report", model, "-o", "-")) === respelt(analysis.html(basename(model))),
  };
  analysis.dispose();
  for (const command of ["annotate", "fold", "free"]) {
    const { bytes } = await dimwise[command](model).catch((error) => ({
      bytes: Buffer.from(error.json ? "" : error.message),
    }));
    same[command] = native(command, model, "-o", "-").equals(bytes);
  }
  return Object.keys(same).filter((command) => !same[command]);
}

const models = folders.flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".onnx"))
    .map((name) => join(folder, name)),
);
let differing = 0;
for (const model of models) {
  const found = await differences(model).catch((error) => [error.message]);
  if (found.length > 0) console.log(model, ...found);
  differing += Math.min(found.length, 1);
}
console.log(`${differing} of ${models.length} models differ`);
process.exitCode = differing > 0 || models.length === 0 ? 1 : 0;
