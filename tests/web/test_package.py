"""The JavaScript package, under Node."""

import gzip
import json
import random
import subprocess

import numpy as np
import pytest

from fuzz.differential.campaign import Campaign
from fuzz.oracle.sandbox import Sandbox
from tests.docs.pages import PAGES, ROOT, examples_in
from tests.onnx.model_files import PROGRAM, field, parse, varint
from tests.platform.test_paths import TARGET, with_data_at


def node(*words, cwd=ROOT):
    done = subprocess.run(["node", *words], cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_module(project, text):
    return node("--input-type=module", "--eval", text, cwd=project)


def assert_same_as_the_program(folder):
    count = len(list(folder.rglob("*.onnx")))
    assert node("js/test/compare.js", PROGRAM, folder) == f"0 of {count} models differ\n"


def test_its_own_tests():
    assert "# fail 0" in node("--test", "--test-reporter=tap", "js/test/package.test.js")


def test_random_graphs_give_the_programs_results(tmp_path):
    with Sandbox() as sandbox:
        for seed in range(100):
            case = Campaign(None, sandbox, only_rewrites=seed % 4 == 0).case(seed)
            (tmp_path / f"{seed}.onnx").write_bytes(case.model.SerializeToString())
    assert_same_as_the_program(tmp_path)


def test_damaged_files_give_the_programs_results(tmp_path):
    whole = parse("g (float[n] x) => (y) { y = Transpose<perm=[0]>(x) }").SerializeToString()
    # With 32 bits, these lengths are negative.
    files = [
        whole + wrap(varint(tag << 3 | 2) + varint(length) + b"x" * 9)
        for length in (2**31, 2**32 - 6, 2**32 - 1)
        for tag in (1, 5, 7, 99)
        for wrap in (bytes, lambda part: field(7, part), lambda part: field(7, field(1, part)))
    ]
    draw = random.Random(0)
    for _ in range(100):
        place = draw.randrange(len(whole))
        files.append(whole[:place] + draw.randbytes(draw.randrange(3)) + whole[place + 1 :])
    for number, content in enumerate(files):
        (tmp_path / f"{number}.onnx").write_bytes(content)
    assert_same_as_the_program(tmp_path)


def test_external_data(project, tmp_path):
    model = with_data_at(tmp_path, "./w.bin")
    (tmp_path / "w.bin").write_bytes(TARGET.tobytes())
    far = with_data_at(tmp_path / "far", "w.bin", offset=2**32 + 8)
    with (far.parent / "w.bin").open("wb") as sparse:
        sparse.write(np.array([9, 6, 1], np.int64).tobytes())
        sparse.seek(2**32 + 8)
        sparse.write(TARGET.tobytes())
    assert_same_as_the_program(tmp_path)
    printed = run_module(
        project,
        f"""import {{ readFileSync as read }} from "node:fs";
        import {{ analyze }} from "dimwise";
        const externalData = {{ "w.bin": read({json.dumps(str(tmp_path / "w.bin"))}) }};
        for (const options of [{{ externalData }}, {{}}]) {{
          const json = (await analyze(read({json.dumps(str(model))}), options)).json();
          console.log(json.values.y.shape?.join() === "2,3", json.diagnostics[0].code);
        }}""",
    )
    assert printed == "true runtime-refuses\nfalse external-data-absent\n"


def test_it_guards_a_session(project):
    printed = run_module(
        project,
        """import { readFileSync } from "node:fs";
        import { analyze } from "dimwise";
        import * as ort from "onnxruntime-web";
        const bytes = readFileSync("examples/unet.onnx");
        const guard = (await analyze(bytes)).guard();
        const session = await ort.InferenceSession.create(bytes, { logSeverityLevel: 4 });
        for (const height of [16, 20]) {
          const feeds = { image: new ort.Tensor(new Float32Array(24 * height), [1, 3, height, 8]) };
          const ran = await session.run(feeds).then(({ mask }) => mask.dims, () => "fails");
          try { console.log(`${guard.check(feeds).mask} ${ran}`); }
          catch ({ code }) { console.log(`${code} ${ran}`); }
        }
        process.exit();""",
    )
    assert printed == "1,2,16,8 1,2,16,8\nbroken-condition fails\n"


def test_its_types_fit_those_of_onnxruntime(project):
    (project / "use.ts").write_text(
        """import { analyze, type Dim } from "dimwise";
        import * as ort from "onnxruntime-web";
        const analysis = await analyze(new Uint8Array(), { dims: { batch: [1, null] } });
        export const shape: Dim[] | null = analysis.json().values.mask.shape;
        analysis.guard().check({ image: new ort.Tensor("int64", [1n]) });
        // @ts-expect-error
        analysis.accepts({ batch: "1" });"""
    )
    flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "--skipLibCheck"]
    node(ROOT / "js/node_modules/typescript/bin/tsc", *flags, "use.ts", cwd=project)


@pytest.mark.parametrize("page", [page for page in PAGES if "```js\n" in page.read_text()])
def test_the_manuals_examples(project, page):
    texts = [one.text for one in examples_in(page.read_text()) if one.language == "js"]
    assert run_module(project, "\n".join([*texts, "console.log('done');"])) == "done\n"


def test_the_page_is_small():
    files = [path for path in (ROOT / "build/site").rglob("*.*") if path.suffix != ".onnx"]
    assert 500_000 < sum(len(gzip.compress(path.read_bytes())) for path in files) <= 1_500_000
