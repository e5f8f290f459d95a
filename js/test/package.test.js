import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { parse } from "../dist/lib/json.js";
import { analyze, annotate, DimwiseError, fix, fold, free } from "../dist/lib/node.js";

const example = (name) => new URL(`../../examples/${name}.onnx`, import.meta.url);
const [unet, decoder] = [example("unet"), example("decoder")];
const tensor = (type, dims, data) => ({ type, dims, data });

test("every kind of source gives the same analysis", async () => {
  const bytes = readFileSync(unet);
  const padded = new Uint8Array([1, 2, 3, ...bytes, 4]);
  const expected = (await analyze(unet)).jsonText();
  for (const source of [
    bytes,
    padded.subarray(3, -1),
    padded.buffer.slice(3, -1),
    new Blob([bytes]),
    new File([bytes], "-"),
  ]) {
    assert.equal((await analyze(source)).jsonText(), expected);
  }
});

test("questions about sizes", async () => {
  const analysis = await analyze(unet);
  assert.equal(analysis.accepts({ height: 96n }), true);
  assert.equal(analysis.runs({ height: 96 }), null);
  assert.equal(analysis.runs({ height: 96, width: 8 }), true);
  assert.equal(analysis.runs(new Map([["height", 100]])), false);
  assert.deepEqual(analysis.nearest({ height: 100 }), {
    below: { height: 96 },
    above: { height: 104 },
  });
  assert.deepEqual(analysis.suggestion({ height: 96 }), {});
  assert.equal(analysis.explain("mask").axes[2][1].size, "height//2");
  assert.match(analysis.text(), /a multiple of 8/);
  const sized = analysis.with({
    inputShapes: { image: [null, 3, 16, 8] },
    dims: { batch: [2, null] },
  });
  assert.deepEqual(sized.json().values.mask.shape, ["batch", 2, 16, 8]);
  assert.equal(sized.json().symbols.batch.min, 2);
  assert.equal(analysis.with({ dims: { height: 100 } }).ok, false);
});

test("bad input is named, and the module lives on", async () => {
  const cases = [
    [unet, { dim: {} }, "invalid-option", /no option 'dim'/],
    [unet, { dims: { batch: 1.5 } }, "invalid-option", /dims.batch must be a whole number/],
    [unet, { dims: { batch: NaN } }, "invalid-option", /batch: NaN/],
    [unet, { dims: { batch: [4, 2] } }, "invalid-option", /not empty/],
    [unet, { dims: { heigth: 8 } }, "unknown-symbol", /height/],
    [unet, { maxMemory: "much" }, "invalid-option", /512MiB/],
    [example("absent"), {}, "file-not-found", /absent.onnx' does not exist/],
    [new URL(".", unet), {}, "not-a-model", /is a folder/],
    [new Uint8Array(), { name: "a.onnx" }, "not-a-model", /'a.onnx' is empty/],
    [readFileSync(unet).subarray(0, 999), {}, "truncated-file", /999 bytes/],
    [7, {}, "wrong-type", /bytes/],
  ];
  for (const [source, options, code, message] of cases) {
    await assert.rejects(analyze(source, options), { name: "DimwiseError", code, message });
  }
  const analysis = await analyze(unet);
  analysis.dispose();
  assert.throws(() => analysis.json(), { code: "usage" });
});

test("rewrites, and a diff", async () => {
  const fixed = await fix(unet, { dims: { batch: 1 } });
  const freed = await free(fixed.bytes, { inputShapes: { image: ["batch", 3, null, null] } });
  assert.deepEqual((await analyze(freed.bytes)).json().values.mask.shape, [
    "batch",
    2,
    "height",
    "width",
  ]);
  assert.equal((await analyze(unet)).diff(await analyze(fixed.bytes)).compatible, false);
  assert.equal((await annotate((await annotate(unet)).bytes)).summary.changed, false);
  const { summary } = await fold(decoder, { trustNames: true });
  assert.ok(summary.nodes_after < summary.nodes_before);
  await assert.rejects(fix(unet, { dims: { height: 100 } }), {
    code: "size-refused",
    nearest: { below: { height: 96 }, above: { height: 104 } },
  });
  await assert.rejects(free(unet, { dims: {} }), DimwiseError);
});

test("progress is told, and can end the work", async () => {
  const stages = new Set();
  await fold(decoder, { onProgress: ({ stage }) => stages.add(stage) });
  assert.deepEqual([...stages], ["reading", "writing"]);
  const stop = new Error("stop");
  await assert.rejects(fold(decoder, { onProgress: () => assert.fail(stop) }), stop);
  assert.ok((await analyze(decoder)).ok);
});

test("a guard reads shapes and indices", async () => {
  const guard = (await analyze(decoder)).guard();
  const feeds = (...ids) => ({
    input_ids: tensor(
      "int64",
      [1, ids.length],
      BigInt64Array.from([7, ...ids], BigInt).subarray(1),
    ),
    ...Object.fromEntries(
      ["0.key", "0.value", "1.key", "1.value"].map((name) => [
        `past.${name}`,
        tensor("float32", [1, 2, 4, 8]),
      ]),
    ),
  });
  assert.deepEqual(guard.check(feeds(5, 99))["present.0.key"], [1, 2, 6, 8]);
  assert.throws(() => guard.check(feeds(5, 100)), {
    code: "element-out-of-range",
    tensor: "input_ids",
  });
  assert.throws(() => guard.check(feeds(...Array(200).fill(1))), {
    code: "broken-condition",
    nearest: { below: { seq: 124 } },
  });
  const short = tensor("int64", [1, 9], new BigInt64Array(2));
  assert.throws(() => guard.check({ ...feeds(1), input_ids: short }), { code: "wrong-length" });
  assert.throws(() => guard.check({ ...feeds(1), input_ids: [[1]] }), { code: "not-a-tensor" });
  assert.throws(() => guard.check({}), { code: "missing-tensor" });
});

test("large integers are not rounded", () => {
  assert.deepEqual(parse('[9007199254740991, 9007199254740993, "a\\" 12345678901234567", -1]'), [
    9007199254740991,
    "9007199254740993",
    'a" 12345678901234567',
    -1,
  ]);
});
