"""Builds an sdist, from it a wheel that carries its libraries, and from that the program alone.

Run it as `./dev wheel`. The licences come from Debian's packages, so it needs a system like it.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Debian's packages of the libraries that are compiled in.
COMPILED_IN = [
    "libcli11-dev",
    "libfast-float-dev",
    "libfmt-dev",
    "libhwy-dev",
    "libjemalloc-dev",
    "libprotozero-dev",
    "libtomlplusplus-dev",
    "libxxhash-dev",
    "nlohmann-json3-dev",
]


def run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True, cwd=ROOT)


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def package_of(library: Path) -> str:
    """The Debian package from which auditwheel copied a library, adding a hash to its name."""
    name = re.sub(r"-[0-9a-f]{8}(?=[.])", "", library.name)
    found = subprocess.run(["dpkg-query", "--search", f"*/{name}"], capture_output=True, text=True)
    if found.returncode != 0:
        sys.exit(f"the wheel carries {name}, but no Debian package has it, to give its licence")
    return found.stdout.split(":")[0]


def debian_licences(packages: set[str]) -> dict[str, str]:
    texts = {}
    for package in packages:
        path = Path("/usr/share/doc", package, "copyright")
        if not path.exists():
            sys.exit(f"the wheel needs the licence in {path}, which does not exist")
        texts[package] = path.read_text()
        # Such a file only refers to the text of a common licence.
        for name in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", texts[package]):
            texts[name] = Path("/usr/share/common-licenses", name).read_text()
    return texts


def add_licences(unpacked: Path) -> None:
    carried = {package_of(library) for library in unpacked.glob("dimwise.libs/*")}
    folder = only(unpacked, "*.dist-info") / "licenses/third-party"
    for name, text in debian_licences({*COMPILED_IN, *carried}).items():
        (folder / f"{name}.txt").write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the three files")
    folder = parser.parse_args().folder
    if not shutil.which("dpkg-query"):
        parser.error("this needs Debian's packages; elsewhere, use `pip wheel .`")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        # The sdist is unpacked under TMPDIR, and with relative paths ccache knows its sources.
        os.environ.update(TMPDIR=name, CCACHE_BASEDIR=name)
        run_module("build", "--no-isolation", "--outdir", work / "built", ROOT)
        run_module("auditwheel", "repair", "-w", work / "repaired", only(work, "built/*.whl"))
        run_module("wheel", "unpack", "-d", work / "unpacked", only(work, "repaired/*.whl"))
        add_licences(only(work, "unpacked/*"))
        run_module("wheel", "pack", "-d", folder.resolve(), only(work, "unpacked/*"))
        shutil.copy(only(work, "built/*.tar.gz"), folder)
    run_module("tools.pack_program", folder.resolve())


if __name__ == "__main__":
    main()
