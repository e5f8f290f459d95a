"""These tests need the page and the package, which `./dev web --build` makes."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """An empty project, into which the packed module and onnxruntime-web are installed."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module", "private": true}')
    (folder / "examples").symlink_to(ROOT / "examples")
    npm = {"cwd": folder, "check": True, "timeout": 600}
    subprocess.run(["npm", "pack", "--silent", "--ignore-scripts", ROOT / "js"], **npm)
    (packed,) = folder.glob("*.tgz")
    install = ["npm", "install", "--silent", "--no-audit", "--ignore-scripts"]
    subprocess.run([*install, packed, "onnxruntime-web@1.31.1"], **npm)
    return folder
