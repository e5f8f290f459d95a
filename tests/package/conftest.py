"""Each test here works as a user would, outside the checkout, with none of our variables set.

Several build all of dimwise again. That is quick once the release preset is built with ccache: they
use its flags, and build two folders below the sources as it does, so the objects are the same.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def built():
    """The folder of the build under test."""
    return Path(os.environ.get("DIMWISE", ROOT / "build/release/dimwise")).resolve().parent


@pytest.fixture(scope="session")
def same_flags(built):
    """The definitions with which CMake compiles as it did for the build under test."""
    names = r"CMAKE_(?:BUILD_TYPE|CXX_COMPILER|CXX_FLAGS\w*|COMPILE_WARNING_AS_ERROR)"
    cache = dict(re.findall(rf"^({names}):\w+=(.+)", (built / "CMakeCache.txt").read_text(), re.M))
    if shutil.which("ccache"):
        cache["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    return cache


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a command, and gives its output; with `fails`, its errors."""
    base = tmp_path_factory.getbasetemp()
    ours = ("PYTHON", "DIMWISE", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    clean |= {"TMPDIR": str(base), "CCACHE_BASEDIR": str(base)}

    def run(*command, cwd=base, env=None, fails=False):
        done = subprocess.run(
            command, cwd=cwd, env=clean | (env or {}), capture_output=True, text=True
        )
        assert (done.returncode != 0) == fails, done.stdout[-5000:] + done.stderr[-5000:]
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture(scope="session")
def repository(tmp_path_factory, run):
    """A Git repository of the working tree as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("repository") / "dimwise"

    def left_out(folder, names):
        return {".git", "build", "dist"} if Path(folder) == ROOT else {"node_modules"}

    shutil.copytree(ROOT, copy, ignore=left_out)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run("git", "init", "--initial-branch=main", cwd=copy)
    run("git", "add", "--all", cwd=copy)
    run("git", *identity, "-c", "commit.gpgsign=false", "commit", "--message=Copy", cwd=copy)
    return copy


@pytest.fixture
def model(tmp_path):
    return Path(shutil.copy(ROOT / "examples/unet.onnx", tmp_path))
