"""The commands that write a file, --policy, and what becomes of a model's names in all of them."""

import json
import os
import pty
import resource
import subprocess
import unicodedata

import numpy as np
import pytest

import onnx
from onnx import numpy_helper
from tests.cli.test_command_line import DECODER, ROOT, UNET, run, run_words
from tests.onnx.model_files import PROGRAM, contents_of, parse

WRITERS = ["report", "header", "annotate", "fix", "fold"]
# An escape sequence in 7 and in 8 bits, a return, marks that turn or hide text, and a stray byte.
HOSTILE = "\x1b[2J\x9b2J\r\u202e\u2066\u200b\U000e0041@"


@pytest.mark.posix
@pytest.mark.parametrize("command", WRITERS)
def test_a_failed_write_leaves_the_old_file(command, tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    done = subprocess.run(
        [PROGRAM, command, UNET, "--dim=batch=1", "-o", path, "--json"],
        cwd=ROOT,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert done.returncode == 2
    assert [one["code"] for one in json.loads(done.stdout)["diagnostics"]] == ["unwritable-file"]
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("output", ["-", pytest.param("/dev/stdout", marks=pytest.mark.posix)])
def test_a_file_on_standard_output_has_it_alone(command, output, tmp_path):
    words = [command, UNET, "--dim=batch=1", *["--namespace=n"] * (command == "header"), "-o"]
    to_file = run_words(*words, tmp_path / "out")
    piped = subprocess.run([PROGRAM, *words, output], cwd=ROOT, capture_output=True, check=True)
    assert piped.stdout == (tmp_path / "out").read_bytes()
    assert piped.stderr.decode() == to_file.out != ""
    assert run_words(*words, output, "--json").report["diagnostics"][0]["code"] == "usage"


@pytest.mark.parametrize("command", ["report", "header"])
@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("m.onnx", "overwrite the model"),
        ("sub/../m.onnx", "overwrite the model"),
        ("link-to-model", "overwrite the model"),
        ("w.bin", "external data"),
        ("./sub/../w.bin", "external data"),
        ("link-to-data", "external data"),
        ("hard-link-to-data", "external data"),
        ("sub/blob", "external data"),
        ("absent.bin", "external data"),
        ("other.onnx", "is not text"),
        ("other.bin", "is not text"),
    ],
)
def test_text_replaces_no_model_and_no_data(command, output, said, tmp_path):
    model = parse("g (float[n, 4] x) => (y) { y = Sum(x, w, linked, absent) }")
    for name in ("w", "linked", "absent"):
        weight = numpy_helper.from_array(np.zeros(4, np.float32), name)
        onnx.external_data_helper.set_external_data(weight, f"{name}.bin")
        weight.ClearField("raw_data")
        model.graph.initializer.append(weight)
    (tmp_path / "sub").mkdir()
    for name in ("m.onnx", "other.onnx"):
        (tmp_path / name).write_bytes(model.SerializeToString())
    for name in ("w.bin", "sub/blob"):
        (tmp_path / name).write_text("looks like text.")
    (tmp_path / "other.bin").write_bytes(np.ones(4, np.float32).tobytes())
    (tmp_path / "linked.bin").symlink_to("sub/blob")
    (tmp_path / "link-to-model").symlink_to("m.onnx")
    (tmp_path / "link-to-data").symlink_to("w.bin")
    (tmp_path / "hard-link-to-data").hardlink_to(tmp_path / "w.bin")
    before = contents_of(tmp_path)
    done = run_words(command, tmp_path / "m.onnx", "-o", f"{tmp_path}/{output}")
    assert (done.status, contents_of(tmp_path)) == (2, before)
    assert said in done.err


@pytest.mark.posix
@pytest.mark.parametrize("command", ["report", "header"])
def test_text_replaces_its_earlier_self_through_a_link(command, tmp_path):
    (tmp_path / "link").symlink_to("out")
    assert run_words(command, DECODER, "-o", tmp_path / "link").status == 0
    first = (tmp_path / "out").read_text()
    assert run_words(command, UNET, "-o", tmp_path / "link").status == 0
    assert (tmp_path / "out").read_text() != first


def test_fix_says_what_it_pinned_or_what_would_run(tmp_path):
    path = tmp_path / "out.onnx"
    refused = run("fix", UNET, "--dim=height=100", "-o", path, "--json")
    assert (refused.status, refused.report["ok"], path.exists()) == (1, False, False)
    assert refused.report["nearest"] == {"below": {"height": 96}, "above": {"height": 104}}
    assert "try 96 or 104" in run("fix", UNET, "--dim=height=100", "-o", path).err
    assert run("fix", UNET, "--dim=height=96", "-o", path).out.startswith("pinned   height = 96\n")
    report = run("fix", UNET, "--dim=height=96", "-o", path, "--json").report
    assert (report["ok"], report["changed"], report["pinned"]) == (True, True, {"height": 96})


def test_folds_summary_adds_up(tmp_path):
    path = tmp_path / "out.onnx"
    report = run("fold", DECODER, "-o", path, "--json").report
    before, after = (len(onnx.load(one).graph.node) for one in (ROOT / DECODER, path))
    assert (report["nodes_before"], report["nodes_after"]) == (before, after)
    removed, added = (sum(one["count"] for one in report[key]) for key in ("removed", "added"))
    assert before - removed + added == after < before
    assert run("fold", DECODER, "-o", path).out.startswith(f"nodes    {before} -> {after}, ")
    assert run_words("fold", path, "-o", path).out == "result   nothing changed\n"


def test_annotate_may_tolerate_errors(tmp_path):
    model, path = "g (float[2, 3] x) => (z) { y = Relu(x)\n z = MatMul(y, y) }", tmp_path / "out"
    assert (run("annotate", model, "-o", path).status, path.exists()) == (1, False)
    assert run("annotate", model, "-o", path, "--tolerate-errors").status == 1
    assert [one.name for one in onnx.load(path).graph.value_info] == ["y"]


def test_every_violation_is_in_the_text_and_the_json(tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text("[operators.Concat]\nallow = false\n")
    text, report = (run("check", UNET, "--policy", policy, *more) for more in ([], ["--json"]))
    violations = report.report["violations"]
    assert (text.status, report.status, [one["op"] for one in violations]) == (1, 1, ["Concat"] * 3)
    assert all(one["message"] in text.err for one in violations)
    policy.write_text("\nmax_rnak = 8\n")
    misspelt = run("check", UNET, "--policy", policy)
    assert misspelt.status == 2 and "policy.toml:2" in misspelt.err


def on_terminal(*words):
    reader, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run(
        [PROGRAM, *words], stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True
    )
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
    return shown.removesuffix(b"end").decode()


@pytest.mark.posix
def test_the_scan_shows_progress_only_on_a_terminal(tmp_path):
    model = parse("g (float[1] x) => (y) { y = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.ones(6 << 20, np.float32), "w"))
    onnx.save(model, tmp_path / "m.onnx")
    (tmp_path / "policy.toml").write_text("scan_weights = true\n")
    words = ["check", tmp_path / "m.onnx", "--policy", tmp_path / "policy.toml"]
    before, first, *later, after = on_terminal(*words).split("\r\x1b[K")
    assert (before, first, after) == ("", "scanning weights: 0% of 24 MiB", "") and later
    assert on_terminal(*words, "--json") == run_words(*words).err == ""


def hostile_model(is_valid):
    """Every name that a message may quote is hostile, the operator's too."""
    model = parse(f"""g (float[n, 3] x, float[{3 if is_valid else 4}, 2] w) => (z, u) {{
        y = MatMul(x, w)
        s = Shape(y)
        z = Reshape(y, s)
        u = local.Odd(x)
    }}""")
    graph = model.graph
    for value in [*graph.input, *graph.output]:
        value.name += HOSTILE
    for node in graph.node:
        node.name = node.op_type + HOSTILE
        for names in (node.input, node.output):
            names[:] = [name + HOSTILE for name in names]
    graph.node[-1].op_type += HOSTILE
    graph.input[0].type.tensor_type.shape.dim[0].dim_param += HOSTILE
    model.producer_name = HOSTILE
    return model.SerializeToString().replace(HOSTILE.encode(), HOSTILE.encode()[:-1] + b"\xff")


@pytest.mark.parametrize("is_valid", [True, False])
@pytest.mark.parametrize("flags", [[], ["--json"], ["--policy=p"], ["--policy=p", "--json"]])
def test_names_are_escaped_wherever_they_go(is_valid, flags, tmp_path):
    model = f"m{HOSTILE}.onnx"
    (tmp_path / model).write_bytes(hostile_model(is_valid))
    (tmp_path / "p").write_text("max_name_length = 2\nmax_rank = 1\n[operators.Relu]\n")
    name = os.fsdecode(b"y" + HOSTILE.encode()[:-1] + b"\xff")
    commands = [
        ["check", model, model, f"absent{HOSTILE}"],
        ["check", model, f"--dim={HOSTILE}=1"],
        ["check", model, f"--{HOSTILE}"],
        ["shapes", model],
        ["explain", model, name],
        ["explain", model, f"MatMul{name[1:]}"],
        *([one, model, "-o", one, f"--input-shape=x{name[1:]}:2,3"] for one in WRITERS),
    ]
    texts = []
    for words in commands:
        done = subprocess.run([PROGRAM, *words, *flags], cwd=tmp_path, capture_output=True)
        assert done.returncode in (0, 1, 2)
        if "--json" in flags:
            json.loads(done.stdout)
        texts += [done.stdout.decode(), done.stderr.decode()]
    texts += [(tmp_path / one).read_text() for one in WRITERS[:2] if (tmp_path / one).exists()]
    assert sum("\\u001b[2J\\u009b2J" in text for text in texts) >= 7
    unsafe = {c for c in set("".join(texts)) if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp")}
    assert unsafe == {"\n"}


def test_a_report_leaves_out_sizes_that_nobody_could_read():
    inputs = ", ".join(f"float[n{i}] x{i}" for i in range(1200))
    names = ", ".join(f"x{i}" for i in range(1200))
    graph = f"g ({inputs}) => (y) {{ all = Concat<axis=0>({names})  y = ReduceSum(all) }}"
    page = run("report", graph, "-o", "-").out
    assert "(too long to show)" in page and "n1198 + n1199" not in page
