"""Times single calls from Python beside einops and jaxtyping, on arrays so small that only the
call counts. Adds rows for torch if it is installed. Exits with 1 if a target is missed."""

import importlib
import importlib.util
import sys
import timeit
from dataclasses import dataclass
from typing import Any

import dimwise
import numpy as np

ROUNDS = 25
ROUND_SECONDS = 0.004


@dataclass(frozen=True)
class Row:
    name: str
    ours: str
    peers: str
    target: float | None = None


def beside_einops(name: str, call: str, target: float | None = None) -> Row:
    return Row(name, f"dimwise.{call}", f"einops.{call}", target)


ROWS = [
    beside_einops("rearrange, view: permute", 'rearrange(x, "b c h w -> b h w c")', 2),
    beside_einops("rearrange, view: join", 'rearrange(x, "b c h w -> b (h w) c")', 2),
    beside_einops("rearrange, view: split", 'rearrange(x, "b c (h p) w -> b p h w c", p=4)', 2),
    beside_einops("rearrange, copy", 'rearrange(x, "b c h w -> b (w h c)")'),
    beside_einops("reduce", 'reduce(x, "b c h w -> b c", "mean")'),
    beside_einops("repeat", 'repeat(x, "b c h w -> b c h (w 2)")'),
    beside_einops("einsum", 'einsum(x, x, "b c i d, b c j d -> b c i j")'),
    beside_einops("pack", 'pack([x, x], "b * w")'),
    Row("match", 'dimwise.match("b c h w", x)', "isinstance(x, Image)", 5),
    Row("match, with a type", 'dimwise.match("floating b 3 h w", x)', "isinstance(x, Rgb)", 5),
    Row("match, solving", 'dimwise.match("b c (h p) w", x, p=4)["h"]', "isinstance(x, Image)"),
]


def namespace_for(x: Any) -> dict[str, Any]:
    jaxtyping = importlib.import_module("jaxtyping")
    return {
        "x": x,
        "dimwise": dimwise,
        "einops": importlib.import_module("einops"),
        "Image": jaxtyping.Shaped[type(x), "b c h w"],
        "Rgb": jaxtyping.Float[type(x), "b 3 h w"],
    }


def require_agreement(row: Row, namespace: dict[str, Any]) -> None:
    ours, peers = eval(row.ours, namespace), eval(row.peers, namespace)
    if isinstance(peers, bool):
        assert peers, row.name
        return
    ours, peers = (ours[0], peers[0]) if isinstance(peers, tuple) else (ours, peers)
    np.testing.assert_allclose(ours, peers, rtol=1e-5)
    is_view = np.shares_memory(np.asarray(ours), np.asarray(namespace["x"]))
    assert is_view == ("view" in row.name), row.name


def nanoseconds(statements: list[str], namespace: dict[str, Any]) -> list[float]:
    """The best round of each. They take turns, so that noise meets all alike."""
    timers = [timeit.Timer(statement, globals=namespace) for statement in statements]
    counts = [max(1, int(ROUND_SECONDS * 100 / timer.timeit(100))) for timer in timers]
    rounds = [
        [timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    return [min(times) * 1e9 for times in zip(*rounds, strict=True)]


def report(library: str, x: Any, has_targets: bool) -> bool:
    namespace = namespace_for(x)
    print(f"\n{library:<28}{'dimwise':>10}{'peer':>10}{'ratio':>7}")
    all_met = True
    for row in ROWS:
        require_agreement(row, namespace)
        ours, peers = nanoseconds([row.ours, row.peers], namespace)
        verdict = ""
        if has_targets and row.target:
            is_met = peers / ours >= row.target
            all_met &= is_met
            verdict = f"  target {row.target}: {'met' if is_met else 'MISSED'}"
        print(f"{row.name:<28}{ours:>7.0f} ns{peers:>7.0f} ns{peers / ours:>7.1f}{verdict}")
    return all_met


def main() -> int:
    print("The peers are einops, and for match jaxtyping's isinstance.")
    x = np.random.default_rng(0).random((2, 3, 8, 8), dtype=np.float32)
    all_met = report("NumPy", x, has_targets=True)
    if importlib.util.find_spec("torch"):
        report("torch", importlib.import_module("torch").from_numpy(x), has_targets=False)
    else:
        print("\ntorch is not installed, so its rows are left out.")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
