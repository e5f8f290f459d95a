"""A part includes only parts to its left, as docs/architecture.md draws them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SUFFIXES = {".cpp", ".hpp", ".inc"}

MODEL = ["core", "notation", "symbolic", "graph", "onnx", "infer", "conditions"]
ROWS = [
    ["core", "notation", "contract"],
    ["core", "notation", "kernels", "einops"],
    [*MODEL, "guard"],
    [*MODEL, "cost", "policy", "analysis", "rewrite", "render", "deploy"],
]
MAY_INCLUDE = {part: set(row[: at + 1]) for row in ROWS for at, part in enumerate(row)}
for user in ("analysis", "render", "deploy"):
    MAY_INCLUDE[user].add("guard")
MAY_INCLUDE["platform"] = {"core", "platform"}
for user in ("kernels", "einops", "onnx", "policy", "render"):
    MAY_INCLUDE[user].add("platform")
# einops solves for axes with the contracts' solver.
MAY_INCLUDE["einops"].add("contract")

# The public headers whose path does not begin with their part's name. The first match counts.
PUBLIC_PARTS = {
    "adapters/torch_einops.hpp": "einops",
    "adapters/": "contract",
    "einops/large_products.hpp": "kernels",
    "shape_program.hpp": "symbolic",
    "graph_builder.hpp": "graph",
    "model/runtime.hpp": "infer",
    "model/option_names.hpp": "infer",
    # Plain data, which a verdict holds.
    "model/results.hpp": "conditions",
    "model/cost.hpp": "conditions",
    "model/policy.hpp": "conditions",
    "model/units.hpp": "policy",
    "model/guard.hpp": "guard",
    "model/options.hpp": "policy",
    "model/rewrite.hpp": "rewrite",
    "model/render.hpp": "render",
    "model/header.hpp": "render",
    "model/config.hpp": "deploy",
    "model/diff.hpp": "deploy",
    "model.hpp": "deploy",
    "model/": "analysis",
}
# A library that only some parts may know.
LIBRARY_USERS = {
    "protozero": {"onnx"},
    "hwy": {"kernels"},
    "cblas.h": {"kernels"},
    "omp.h": {"kernels"},
    "fmt": {*ROWS[3][2:], "guard", "platform"},
    "nlohmann": {"infer", "analysis"},
    "toml++": {"policy"},
    "xxhash.h": {"graph"},
    "fast_float": {"symbolic"},
}
SYSTEM_HEADER = re.compile(
    r"(sys|linux)/.*|(unistd|fcntl|pthread|malloc|dlfcn|windows|io)\.h|csignal"
)


def part_of(path):
    if path.startswith("src/"):
        return path.split("/")[1]
    name = path.removeprefix("include/dimwise/")
    listed = (part for start, part in PUBLIC_PARTS.items() if name.startswith(start))
    return next(listed, re.split(r"[/.]", name)[0])


def resolve(name, includer):
    """The path of one of our own headers, or None."""
    for folder in ((ROOT / includer).parent, ROOT / "include", ROOT / "src"):
        if (folder / name).is_file():
            return (folder / name).resolve().relative_to(ROOT).as_posix()
    return None


def fault(path, name):
    """What is wrong with the file at `path` including `name`, or None."""
    header, is_public = resolve(name, path), path.startswith("include/")
    if SYSTEM_HEADER.fullmatch(name) and not path.startswith("src/platform/"):
        return "only platform calls the operating system"
    if path.startswith(("cli/", "python/", "js/")):
        is_internal = header and header.startswith("src/") and part_of(header) != "platform"
        return "a front uses only public headers" if is_internal else None
    part = part_of(path)
    if header is None:
        is_standard = re.fullmatch("[a-z_]+", name)
        if is_public and not is_standard and "/adapters/" not in path:
            return "a public header includes only the standard library"
        users = LIBRARY_USERS.get(name.split("/")[0], {part})
        return None if part in users else f"{part} may not use this library"
    if is_public and not header.startswith("include/"):
        return "a public header includes no internal one"
    if "/adapters/" in header and "/adapters/" not in path:
        return "an adapter needs the library that it adapts"
    if part_of(header) not in MAY_INCLUDE[part]:
        return f"{part} may not include {part_of(header)}"
    return None


def includes():
    for folder in ("include", "src", "cli", "python", "js/native"):
        for file in sorted((ROOT / folder).rglob("*")):
            if file.suffix in SUFFIXES:
                # A raw string may hold the text of a generated file.
                code = re.sub(r'\bR"(\w*)\(.*?\)\1"', "", file.read_text(), flags=re.S)
                for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', code, re.M):
                    yield file.relative_to(ROOT).as_posix(), name


def test_every_include():
    found = list(includes())
    parts = {part_of(path) for path, _ in found if path.startswith(("src/", "include/"))}
    assert parts == set(MAY_INCLUDE)
    faults = [
        f"{path} includes {name}: {why}" for path, name in found if (why := fault(path, name))
    ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("path", "name", "why"),
    [
        ("src/graph/a.cpp", "infer/site.hpp", "graph may not include infer"),
        ("src/graph/a.cpp", "../infer/site.hpp", "graph may not include infer"),
        ("src/infer/a.cpp", "dimwise/model/analysis.hpp", "infer may not include analysis"),
        ("src/kernels/a.cpp", "dimwise/contract.hpp", "kernels may not include contract"),
        ("src/infer/a.cpp", "protozero/pbf_reader.hpp", "infer may not use this library"),
        ("include/dimwise/model/a.hpp", "infer/site.hpp", "no internal one"),
        ("include/dimwise/model/a.hpp", "fmt/core.h", "only the standard library"),
        ("include/dimwise/contract/a.hpp", "dimwise/adapters/eigen.hpp", "an adapter needs"),
        ("src/cost/a.cpp", "policy/node.hpp", "cost may not include policy"),
        ("src/guard/a.cpp", "cost/usage.hpp", "guard may not include cost"),
        ("src/onnx/a.cpp", "sys/stat.h", "only platform"),
        ("cli/a.cpp", "unistd.h", "only platform"),
        ("cli/a.cpp", "infer/site.hpp", "only public headers"),
    ],
)
def test_a_breach_is_seen(path, name, why):
    assert why in fault(path, name)
