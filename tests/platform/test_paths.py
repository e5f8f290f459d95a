"""Names, streams and files, where systems differ."""

import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import onnx
from onnx import numpy_helper
from tests.onnx.model_files import PROGRAM, contents_of, parse, shapes
from tests.rewrite.rewriting import run

UNET = Path("examples/unet.onnx").resolve()
IS_WINDOWS = os.environ.get("DIMWISE_PORT") == "windows"
on_windows = pytest.mark.skipif(not IS_WINDOWS, reason="only Windows reads it so")
TARGET = np.array([2, 3], np.int64)


def with_data_at(folder, location, offset=0):
    """A model whose output has a known shape only if its external data is read."""
    model = parse("g (float[6] x) => (y) { y = Reshape(x, target) }")
    tensor = numpy_helper.from_array(TARGET, "target")
    onnx.external_data_helper.set_external_data(tensor, location, offset, TARGET.nbytes)
    tensor.ClearField("raw_data")
    model.graph.initializer.append(tensor)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("name", ["модель 模型 🙂", "/".join(["a long name" * 5] * 6)])
def test_any_path_is_read_written_and_listed(tmp_path, name):
    model = with_data_at(tmp_path / name, "données.bin")
    (model.parent / "données.bin").write_bytes(TARGET.tobytes())
    (model.parent / "règles.toml").write_text("version = 1\n")
    assert shapes(model, "--policy", model.parent / "règles.toml").shape("y") == [2, 3]
    result = model.parent / "出力" / "結果.onnx"
    result.parent.mkdir()
    assert run("annotate", model, "-o", result).returncode == 0
    assert sorted(path.name for path in result.parent.iterdir()) == ["données.bin", result.name]
    listed = run("check", tmp_path).stdout.decode()
    assert f"{model}:\n" in listed
    assert f"{result}:\n" in listed


def test_names_on_the_command_line_are_unicode():
    model = parse("g (float[n] x) => (y) { y = Relu(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "画像"
    assert shapes(model, "--input-shape", "画像:7").shape("y") == [7]


def test_streams_carry_every_byte():
    model = parse("g (float[n] x) => (y) { y = Relu(x) }")
    model.doc_string = "a\nb\r\nc\x1ad"
    done = run("annotate", "-", "-o", "-", input=model.SerializeToString())
    assert onnx.load_from_string(done.stdout).doc_string == model.doc_string
    assert b"\r" not in run("check", UNET).stdout + done.stderr


def test_a_model_is_replaced_while_it_is_open(tmp_path):
    model = Path(shutil.copy(UNET, tmp_path))
    expected = run("fix", model, "--dim", "batch=2", "-o", "-").stdout
    assert run("fix", model, "--dim", "batch=2", "-o", model).returncode == 0
    assert contents_of(tmp_path) == {model: expected}


@pytest.mark.parametrize(
    "location", ["..\\w", "a\\..\\..\\w", ".. \\w", ".../w", "C:w", "\\w", "\\\\host\\share\\w"]
)
def test_no_spelling_leaves_the_folder(tmp_path, location):
    (tmp_path / "w").write_bytes(TARGET.tobytes())
    assert "unsafe-data-location" in shapes(with_data_at(tmp_path / "in", location)).codes("error")


@on_windows
@pytest.mark.parametrize("location", ["NUL", "con", "a/COM1", "aux.bin", "m.onnx:hidden", "a/C:w"])
def test_a_device_or_a_stream_is_no_data(tmp_path, location):
    assert "unsafe-data-location" in shapes(with_data_at(tmp_path, location)).codes("error")


@on_windows
@pytest.mark.parametrize("location", ["a\\b\\w", "a/b\\w", ".\\a/b/w"])
def test_either_separator_leads_to_data(tmp_path, location):
    model = with_data_at(tmp_path / "in", location)
    (tmp_path / "in/a/b").mkdir(parents=True)
    (tmp_path / "in/a/b/w").write_bytes(TARGET.tobytes())
    (tmp_path / "out").mkdir()
    assert shapes(model).shape("y") == [2, 3]
    assert run("annotate", "in\\m.onnx", "-o", "out\\m.onnx", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out/a/b/w").read_bytes() == TARGET.tobytes()


@on_windows
def test_wildcards_drives_and_nul(tmp_path):
    for name in ("b.onnx", "a.onnx", "c.txt"):
        shutil.copy(UNET, tmp_path / name)
    folder = "Z:" + str(tmp_path).replace("/", "\\")
    listed = run("check", f"{folder}\\*.onnx").stdout.decode()
    assert re.findall(r"^(.*):$", listed, re.M) == [f"{folder}\\a.onnx", f"{folder}\\b.onnx"]
    assert run("fold", "A.ONNX", "-o", "NUL", cwd=tmp_path).returncode == 0
    assert len(contents_of(tmp_path)) == 3
    refused = run("report", "a.onnx", "-o", f"{folder}\\A.onnx", "--json", cwd=tmp_path)
    assert "would overwrite the model" in json.loads(refused.stdout)["diagnostics"][0]["message"]


def test_a_terminal_shows_unicode_and_colour(tmp_path):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run(
        [PROGRAM, "check", "é模型.onnx"],
        cwd=tmp_path,
        env=environment | {"TERM": "xterm"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        timeout=60,
        check=False,
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "é模型.onnx" in shown
    # Wine's console shows an escape sequence, and does not follow it.
    assert re.search(r"\[(\d;)?31m", shown)
