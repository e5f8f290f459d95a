"""Packs the program of a wheel, with its licences, for those who have no Python."""

import argparse
import shutil
import tempfile
import zipfile
from pathlib import Path


def pack(wheel: Path, folder: Path) -> None:
    _, version, *_, platforms = wheel.stem.split("-")
    platform = platforms.split(".")[-1]
    name = f"dimwise-{version}-{platform}"
    with tempfile.TemporaryDirectory() as work, zipfile.ZipFile(wheel) as archive:
        archive.extractall(work)
        (scripts,) = Path(work).glob("*.data/scripts")
        (licences,) = Path(work).glob("*.dist-info/licenses")
        for program in scripts.iterdir():
            program.chmod(0o755)
        licences.rename(scripts.rename(Path(work, name)) / "licenses")
        kind = "zip" if platform.startswith("win") else "gztar"
        shutil.make_archive(str(folder.resolve() / name), kind, work, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it has wheels, and gets an archive a platform")
    folder = parser.parse_args().folder
    for wheel in sorted(folder.glob("*.whl")):
        pack(wheel, folder)


if __name__ == "__main__":
    main()
