"""The two ways into a Python environment: pip from a repository, and a wheel."""

import os
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

# What any Linux that the wheel's tag admits has.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so")


@pytest.fixture(scope="module")
def build_environment(same_flags):
    definitions = ";".join(f"{name}={value}" for name, value in same_flags.items())
    return {"SKBUILD_CMAKE_DEFINE": definitions}


@pytest.fixture(scope="module")
def dist(tmp_path_factory, run, repository, build_environment):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, repository / "tools/build_wheel.py", folder, env=build_environment)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    (path,) = dist.glob("*manylinux*.whl")
    return path


@pytest.fixture
def venv(run, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


def libraries_in(maps):
    return {Path(path) for path in re.findall(r" (/.*\.so[.\d]*)$", maps, re.M)}


def do_main_job(run, venv, model):
    """Gives the shared libraries that were loaded."""
    program, python = venv / "bin/dimwise", venv / "bin/python"
    assert program.read_bytes().startswith(b"\x7fELF")
    assert "height % 8 == 0" in run(program, "check", model)

    script = shutil.copy(Path(__file__).with_name("main_job.py"), model.parent)
    run(python, script, cwd=model.parent)
    run(python, "-m", "pip", "install", "numpy")
    return libraries_in(run(python, script, "--arrays", cwd=model.parent))


def test_pip_install_from_git(run, repository, tmp_path, model, build_environment):
    """With Python 3.12 or later, that is for the stable ABI."""
    venv = tmp_path / "venv"
    run(os.environ.get("DIMWISE_NEWER_PYTHON", sys.executable), "-m", "venv", venv)
    run(venv / "bin/pip", "install", f"git+{repository.as_uri()}", env=build_environment)
    ours = {path.name for path in do_main_job(run, venv, model) if path.parent.name == "dimwise"}
    is_stable = not (venv / "lib/python3.11").exists()
    assert len(ours) == 2
    assert (ours == {"_arrays.abi3.so", "_model.abi3.so"}) == is_stable


def test_the_program_alone(run, dist, model):
    (path,) = dist.glob("*manylinux*.tar.gz")
    run("tar", "-xf", path, "--strip-components=1", cwd=model.parent)
    assert "height % 8 == 0" in run(model.parent / "dimwise", "check", model)
    assert (model.parent / "licenses/LICENSE").exists()
    needed = re.findall(r"(\S+) => ", run("ldd", model.parent / "dimwise"))
    assert set(needed) <= {"libc.so.6", "libm.so.6"}


def test_wheel_needs_no_library_of_this_machine(run, wheel, venv, model):
    run(venv / "bin/pip", "install", "--no-index", wheel)
    loaded = do_main_job(run, venv, model)
    carried = {path.name.split("-")[0] for path in loaded if path.parent.name == "dimwise.libs"}
    assert {"libfmt", "libhwy", "libgomp"} <= carried
    assert not [
        p for p in loaded if re.search("fmt|hwy|blas|gomp", p.name) and venv not in p.parents
    ]

    for file in [venv / "bin/dimwise", *venv.glob("lib/*/site-packages/dimwise/*.so")]:
        needed = map(Path, re.findall(r"=> (\S+)", run("ldd", file)))
        outside = [path.name for path in needed if venv not in path.parents]
        assert outside and all(map(SYSTEM_LIBRARIES.match, outside)), outside


def test_wheel_has_stubs_and_licences_and_no_more(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        third_party = {Path(n).stem: archive.read(n) for n in names if "/third-party/" in n}
    assert {"dimwise/py.typed", "dimwise/_model.pyi", "dimwise/_arrays.pyi"} <= set(names)
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)
    compiled_in = ["fast-float", "json", "protozero", "toml", "xxhash", "cli11", "nanobind"]
    for library in ["fmt", "hwy", "gomp", *compiled_in]:
        assert any(library in name and b"opyright" in third_party[name] for name in third_party)
    assert not [name for name in names if name.endswith((".a", ".hpp", ".cmake", ".pyc"))]


def test_sdist_holds_no_build(dist):
    """That it builds is shown by the wheel, which is made from it."""
    (path,) = dist.glob("dimwise-*[0-9].[0-9].tar.gz")
    with tarfile.open(path) as archive:
        folders = {Path(name).parts[1] for name in archive.getnames()}
    assert {"LICENSE", "src", "python"} <= folders
    assert not {"build", ".git"} & folders
