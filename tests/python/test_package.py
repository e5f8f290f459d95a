"""The package as a whole: its imports, its names and its types."""

import ast
import inspect
import os
import subprocess
import sys
from pathlib import Path

import dimwise

from tests.onnx.model_files import PROGRAM
from tests.python.models import UNET, run_script


def test_importing_it_loads_nothing_else():
    script = """
        import sys
        before = set(sys.modules)
        import dimwise
        print(*set(sys.modules) - before)
    """
    assert run_script(script) == "dimwise\n"


def test_models_need_no_other_package(tmp_path):
    script = """
        import sys, types
        sys.modules.update(dict.fromkeys(["numpy", "onnx", "torch", "google", "dimwise._arrays"]))
        import dimwise
        dimwise.infer_shapes_path(*sys.argv[1:])
        a = dimwise.analyze(sys.argv[2], policy={"max_rank": 4})
        image = types.SimpleNamespace(dtype="float32", shape=(1, 3, 8, 16))
        print(a.guard().check({"image": image}).output_shape("mask"))
    """
    assert run_script(script, UNET, tmp_path / "out.onnx") == "(1, 2, 8, 16)\n"


def test_the_version_is_the_programs():
    printed = subprocess.run([PROGRAM, "--version"], capture_output=True, text=True, check=True)
    assert printed.stdout == f"dimwise {dimwise.__version__}\n"


def test_every_public_name_has_a_docstring():
    assert set(dimwise.__all__) <= set(dir(dimwise)) and not hasattr(dimwise, "analyse")
    public = {name: getattr(dimwise, name) for name in dimwise.__all__}
    for name, owner in list(public.items()):
        members = vars(owner).items() if inspect.isclass(owner) else ()
        public |= {
            f"{name}.{key}": member
            for key, member in members
            if key[0] != "_" and (inspect.isfunction(member) or isinstance(member, property))
        }
    assert [name for name, thing in public.items() if not thing.__doc__] == []


def test_type_checkers_see_the_names_that_are_imported_on_first_use():
    source = ast.parse(Path(dimwise.__file__).read_text()).body
    (imports,) = (line.body for line in source if isinstance(line, ast.If))
    assert {alias.asname: line.module for line in imports for alias in line.names} == dimwise._HOMES


def test_the_stubs_agree_with_the_modules(tmp_path):
    folder = str(Path(dimwise.__file__).parents[1])
    is_installed = Path(folder).name == "site-packages"
    paths = {} if is_installed else {"PYTHONPATH": folder, "MYPYPATH": folder}
    command = [sys.executable, Path(__file__).with_name("stub_check.py")]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
