"""Times the kernels on images and on random layouts, beside memcpy and OpenCV, on one thread."""

import argparse
import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import cv2
import dimwise
import numpy as np

ROUNDS = 5
MEGABYTE = 1 << 20


def ratio(call: Callable[[], object], peer: Callable[[], object]) -> float:
    """Of the best times. The two take turns, since a shared machine's speed drifts."""
    best = [math.inf, math.inf]
    for _ in range(ROUNDS):
        for side, work in enumerate((call, peer)):
            for _ in range(3):
                start = time.perf_counter()
                work()
                best[side] = min(best[side], time.perf_counter() - start)
    return best[0] / best[1]


def over_memcpy(call: Callable[[], object], x: Any) -> float:
    source, target = np.ones(x.nbytes, np.uint8), np.ones(x.nbytes, np.uint8)
    return ratio(call, lambda: np.copyto(target, source))


def rearranging(x: Any, pattern: str) -> float:
    out = dimwise.rearrange(x, pattern).copy()
    return over_memcpy(lambda: dimwise.rearrange_into(out, x, pattern), x)


def images() -> bool:
    rgba = np.random.default_rng(0).integers(0, 256, (720, 1280, 4), np.uint8)
    bgr = rgba[..., :3].copy()
    pool = "(h 2) (w 2) c -> h w c"
    ratios = {
        "h w c -> c h w, from [..., ::-1]": rearranging(bgr[..., ::-1], "h w c -> c h w"),
        "h w c -> c h w, from rgba[..., :3]": rearranging(rgba[..., :3], "h w c -> c h w"),
        "h w c -> h w c, from [..., ::-1]": rearranging(bgr[..., ::-1], "h w c -> h w c"),
        "h w c -> h w c, from [:, ::-1]": rearranging(bgr[:, ::-1], "h w c -> h w c"),
        f"max {pool}": over_memcpy(lambda: dimwise.reduce(bgr, pool, "max"), bgr),
        "mean h w c -> c": over_memcpy(lambda: dimwise.reduce(bgr, "h w c -> c", "mean"), bgr),
    }
    for name, value in ratios.items():
        print(f"720p uint8, {name}: {value:.2f} times memcpy")
    return max(ratios.values()) <= 4


def preprocessing() -> bool:
    bgr = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    mean, scale = np.array([123.7, 116.3, 103.5]), 1 / 58
    out = np.empty((1, 3, 1080, 1920), np.float32)
    convert = dimwise.Convert("c", scale=scale, bias=-mean * scale)

    def ours() -> object:
        return dimwise.rearrange_into(out, bgr[..., ::-1], "h w c -> 1 c h w", convert)

    def theirs() -> Any:
        return cv2.dnn.blobFromImage(bgr, scale, mean=mean.tolist(), swapRB=True)

    np.testing.assert_allclose(np.asarray(ours()), theirs(), atol=1e-5)
    speed = 1 / ratio(ours, theirs)
    print(f"1080p BGR to normalised NCHW: {speed:.1f} times as fast as OpenCV {cv2.__version__}")
    return speed >= 3


def random_layout(draw: random.Random) -> tuple[Any, str]:
    """From 2 to 6 axes, and from 1 to 50 MB, both drawn evenly on a logarithmic scale."""
    dtype = np.dtype(draw.choice(["uint8", "float16", "float32", "float32", "float64"]))
    rank = draw.randint(2, 6)
    while True:
        count = MEGABYTE * 50 ** draw.random() / dtype.itemsize
        weights = [draw.uniform(0.1, 1) for _ in range(rank)]
        shape = [max(2, round(count ** (weight / sum(weights)))) for weight in weights]
        order = draw.sample(range(rank), rank)
        if 1 <= math.prod(shape) * dtype.itemsize / MEGABYTE <= 50 and order != sorted(order):
            names = "abcdef"[:rank]
            return np.ones(
                shape, dtype
            ), f"{' '.join(names)} -> {' '.join(names[i] for i in order)}"


def random_layouts(count: int, seed: int, shown: int) -> bool:
    draw = random.Random(seed)
    found = []
    for _ in range(count):
        x, pattern = random_layout(draw)
        case = f"{x.dtype}{list(x.shape)} {pattern}, {x.nbytes / MEGABYTE:.1f} MB"
        found.append((rearranging(x, pattern), case))
    found.sort(reverse=True)
    mean = statistics.geometric_mean(value for value, _ in found)
    above = sum(value > 3 for value, _ in found)
    print(f"{count} random layouts: {mean:.2f} times memcpy, and {above} above 3. The slowest:")
    for value, case in found[:shown]:
        print(f"  {value:5.2f}  {case}")
    return mean <= 1.4 and not above


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=5, help="how many of the slowest to list")
    options = parser.parse_args()
    dimwise.set_thread_limit(1)
    cv2.setNumThreads(1)
    met = [images(), preprocessing(), random_layouts(options.layouts, options.seed, options.show)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
