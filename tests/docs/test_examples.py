"""The manual's examples run, and print what it shows. pages.py says how to write one."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, PUBLISHED, ROOT, commands_in, examples_in, shows
from tests.onnx.model_files import PROGRAM

BUILD = PROGRAM.parent
HEADERS = ["array", "cassert", "cstdio", "filesystem", "iostream", "string", "vector"]
HEADERS += ["dimwise/contract.hpp", "dimwise/einops.hpp", "dimwise/model.hpp"]


def environment():
    folders = [str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]]
    return {**os.environ, "PATH": os.pathsep.join(folders), "PYTHONPATH": str(BUILD / "python")}


def run(command, folder):
    return subprocess.run(
        command,
        cwd=folder,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


class Reader:
    """Follows one page from top to bottom, in a folder of its own."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.examples = examples_in(page.read_text())
        self.names = {"__name__": "__main__"}
        shutil.copytree(ROOT / "examples", folder / "examples")
        for model in Path(PUBLISHED).glob("*.onnx") if PUBLISHED else []:
            (folder / model.name).symlink_to(model)

    def follow(self, languages):
        for example in self.examples:
            if example.file:
                (self.folder / example.file).write_text(example.text)
            if example.language in languages:
                getattr(self, example.language)(example)

    def place(self, example):
        return f"{self.page.relative_to(ROOT)}:{example.line}"

    def console(self, example):
        for command, shown in commands_in(example.text):
            output = run(["bash", "-c", command], self.folder).stdout
            if not shows(shown, output):
                assert output == shown, f"{self.place(example)}: {command}"

    def toml(self, example):
        (self.folder / ".policy.toml").write_text(example.text)
        done = run([PROGRAM, "check", "examples/unet.onnx", "--policy=.policy.toml"], self.folder)
        assert done.returncode in (0, 1), f"{self.place(example)}: {done.stdout}"

    def python(self, example):
        exec(compile("\n" * (example.line - 1) + example.text, self.page, "exec"), self.names)

    def pycon(self, example):
        test = doctest.DocTestParser().get_doctest(
            example.text, self.names, self.page.name, str(self.page), example.line - 1
        )
        failures = []
        doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(
            test, out=failures.append, clear_globs=False
        )
        self.names.update(test.globs)
        assert test.examples, f"{self.place(example)}: there is no >>> line"
        assert not failures, "".join(failures)


@pytest.fixture(params=PAGES, ids=lambda page: page.name)
def reader(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(BUILD / "python")
    return Reader(request.param, tmp_path)


def test_commands_policies_and_python(reader):
    reader.follow({"console", "toml", "python", "pycon"})


def cpp_program(readers):
    """Each page is a function, in which each example is a scope within the one before."""
    includes = ["#undef NDEBUG", *(f"#include <{header}>" for header in HEADERS)]
    declarations, functions = [], []
    for reader in readers:
        scopes = []
        for example in reader.examples:
            if example.language != "cpp":
                continue
            for line in re.findall(r"^#include.*", example.text, re.MULTILINE):
                includes.append(line.replace('"', f'"{reader.folder}/', 1))
            code = re.sub(r"^#include.*", "", example.text, flags=re.MULTILINE)
            code = f'#line {example.line} "{reader.page}"\n{code}'
            (declarations if example.is_declarations else scopes).append(code)
        body = "".join("{\n" + scope for scope in scopes) + "}" * len(scopes)
        functions.append(
            f'std::filesystem::current_path("{reader.folder}");\n'
            f'std::cerr << "{reader.page.name}\\n";\n[] {{\n{body}\n}}();'
        )
    return "\n".join([*includes, *declarations, "int main() {", *functions, "}\n"])


def test_cpp():
    # The folders stay the same from run to run, so that a compiler cache knows the program again.
    home = BUILD / "tests/docs"
    shutil.rmtree(home / "pages", ignore_errors=True)
    readers = [Reader(page, home / "pages" / page.stem) for page in PAGES]
    readers = [one for one in readers if any(e.language == "cpp" for e in one.examples)]
    for reader in readers:
        for example in reader.examples:
            if example.file:
                (reader.folder / example.file).write_text(example.text)
            # Commands may write what the program includes or reads.
            for command, _ in commands_in(example.text) if example.language == "console" else []:
                run(["bash", "-c", command], reader.folder)
    (home / "examples.cpp").write_text(cpp_program(readers))
    built = run(["cmake", "--build", BUILD, "--target", "docs_examples"], ROOT)
    assert built.returncode == 0, built.stdout
    done = run([home / "docs_examples"], ROOT)
    assert done.returncode == 0, done.stdout
    assert f"{readers[-1].page.name}\n" in done.stdout


@pytest.mark.parametrize(
    ("shown", "output", "agrees"),
    [
        ("a\nb\n", "a\nb\n", True),
        ("a\n", "a\nb\n", False),
        ("", "a\n", False),
        ("a.\n", "ab\n", False),
        ("...\nc\n", "a\nb\nc\n", True),
        ("...\nb\n", "a\nb\nc\n", False),
        ("a ...\nc\n", "a b\nc\n", True),
        ("a ...\n", "a b\nc\n", False),
    ],
)
def test_what_is_left_out_of_an_output(shown, output, agrees):
    assert shows(shown, output) == agrees


@pytest.mark.parametrize(
    "markdown",
    [
        "    $ dimwise check m.onnx\n",
        "```\n$ dimwise check m.onnx\n```\n",
        "<!-- example: skip -->\n```cpp\nx;\n```\n",
        "<!-- example: declarations -->\n\n```cpp\nx;\n```\n",
        "```cpp\nx;\n",
    ],
)
def test_an_example_cannot_slip_through(markdown):
    with pytest.raises(ValueError, match=r"example|console"):
        examples_in(markdown)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("console", "$ dimwise --version\ndimwise 0\n"),
        ("toml", "max_rnak = 8\n"),
        ("python", "assert 1 == 2\n"),
        ("pycon", ">>> 1 + 1\n3\n"),
    ],
)
def test_a_wrong_example_fails(language, text, tmp_path):
    reader = Reader(PAGES[0], tmp_path)
    reader.examples = examples_in(f"```{language}\n{text}```\n")
    with pytest.raises(AssertionError):
        reader.follow({language})
