"""Times large einsums beside NumPy's best, each with its default threads."""

import sys
import time
from functools import partial

import dimwise
import numpy as np

PRODUCTS = [
    ("i k, k j -> i j", (256, 256), (256, 256)),
    ("i k, k j -> i j", (2048, 2048), (2048, 2048)),
    ("i k, j k -> i j", (1024, 4096), (1024, 4096)),
    ("b n c, c d -> b n d", (8, 512, 768), (768, 3072)),
    ("b i d, b j d -> b i j", (16, 512, 64), (16, 512, 64)),
    ("b i k, b k j -> b i j", (8, 500, 500), (8, 500, 500)),
]
TARGET = 1.5


def best_time(call: partial[object]) -> float:
    # The other side's threads spin for a while after their work.
    time.sleep(0.2)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> int:
    worst = 0.0
    for dtype in (np.float32, np.float64):
        for pattern, *shapes in PRODUCTS:
            a, b = (np.random.default_rng(0).random(shape, dtype) for shape in shapes)
            ours = best_time(partial(dimwise.einsum, a, b, pattern))
            theirs = best_time(partial(np.einsum, pattern.replace(" ", ""), a, b, optimize=True))
            worst = max(worst, ours / theirs)
            print(
                f"{a.dtype} {pattern} {shapes}: {ours * 1e3:.1f} ms, {ours / theirs:.2f} of NumPy's"
            )
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
