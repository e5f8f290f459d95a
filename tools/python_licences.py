"""Writes the licences of the Python packages whose code is compiled into the wheel."""

import sys
from importlib.metadata import distribution
from pathlib import Path


def licences() -> dict[str, str]:
    texts = {}
    for name, file in [("nanobind", "LICENSE"), ("numpy", "LICENSE.txt")]:
        texts[name] = distribution(name).read_text(f"licenses/{file}") or sys.exit(
            f"{name} has no {file}"
        )
    # nanobind brings this hash table, whose licence is the first comment of its header.
    header = distribution("nanobind").locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h")
    texts["robin-map"] = Path(str(header)).read_text("utf-8").partition("*/")[0] + "*/\n"
    return texts


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in licences().items():
        (folder / f"{name}.txt").write_text(text, "utf-8")
