"""Uses an installed package, and prints the files that the process then has mapped."""

import sys
from importlib.metadata import requires, version
from importlib.util import find_spec
from pathlib import Path

import dimwise

assert Path(dimwise.__file__).resolve().is_relative_to(Path(sys.prefix).resolve())
assert dimwise.__version__ == version("dimwise")
assert not requires("dimwise")
assert not find_spec("onnx") and not find_spec("torch")

analysis = dimwise.analyze("unet.onnx")
assert list(map(str, analysis.values["mask"].shape)) == ["batch", "2", "height", "width"]
assert analysis.accepts(batch=1, height=96, width=64)
assert not analysis.accepts(batch=1, height=100, width=64)

assert dimwise.match("(h p)", memoryview(bytes(28)), p=7)["h"] == 4

if "--arrays" in sys.argv:
    import numpy as np

    # Large enough for threads.
    x = np.arange(512 * 512, dtype=np.float32).reshape(512, 512) % 5
    assert np.array_equal(dimwise.rearrange(x, "i j -> (j i)"), x.T.ravel())
    assert np.array_equal(dimwise.einsum(x, x, "i k, k j -> i j"), x @ x)

if sys.platform == "linux":
    print(Path("/proc/self/maps").read_text())
