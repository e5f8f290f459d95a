"""Small models, and a fresh interpreter, for the tests of the package."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import onnx

ROOT = Path(__file__).parents[2]
UNET, DECODER = ROOT / "examples/unet.onnx", ROOT / "examples/decoder.onnx"


def parse(text):
    header = '<ir_version: 10, opset_import: ["" : 18, "acme" : 3]>'
    return onnx.parser.parse_model(header + text)


def image(*shape, dtype=np.float32):
    return {"image": np.zeros(shape, dtype)}


def run_script(script, *arguments, report_leaks=True):
    """What the script prints. It must neither hang nor complain, as it would of a leak."""
    mode = ["-X", "dev"] if report_leaks else []
    command = [sys.executable, *mode, "-c", textwrap.dedent(script), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
