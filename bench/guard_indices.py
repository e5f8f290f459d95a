"""Times a guard's whole check of a million token ids beside NumPy's `max` of them.

Exits with 1 if it takes more than twice as long.
"""

import sys

import dimwise
import numpy as np

import onnx
from bench.python_calls import nanoseconds

MOST_RATIO = 2
ROWS = 30522


def embedding(dtype: str) -> bytes:
    model: bytes = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 18]>
        g ({dtype}[batch, seq] ids, float[{ROWS}, 1] table) => (float[batch, seq, 1] rows) {{
            rows = Gather(table, ids)
        }}"""
    ).SerializeToString()
    return model


def main() -> int:
    worst = 0.0
    for dtype in ("int64", "int32"):
        ids = np.random.default_rng(0).integers(0, ROWS, (1000, 1000)).astype(dtype)
        feeds = {"ids": ids, "table": np.zeros((ROWS, 1), np.float32)}
        guard = dimwise.analyze(embedding(dtype)).guard()
        names = {"guard": guard, "feeds": feeds, "ids": ids}
        ours, peers = nanoseconds(["guard.check(feeds)", "ids.max()"], names)
        print(f"{dtype}  guard {ours / 1e3:6.0f} us  max {peers / 1e3:6.0f} us  {ours / peers:.2f}")
        worst = max(worst, ours / peers)
    return int(worst > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
