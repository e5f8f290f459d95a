"""The three ways into a CMake project: find_package, add_subdirectory and FetchContent."""

import json
import re
import shutil
from pathlib import Path

import pytest

OUTPUTS = {
    "contract": "4",
    "einops": "0 120 wrong-rank 2048",
    "model": "height % 8 == 0; width % 8 == 0; ",
}
ALL = list(OUTPUTS)
# What a search for any dependency leaves in CMake's cache.
DEPENDENCIES = re.compile(
    r"^\w*(fmt|hwy|highway|openmp|cblas|json|protozero|toml|xxhash|fast_float|cli11)", re.I | re.M
)


class Consumer:
    """The project in consumer/."""

    def __init__(self, run, model, flags):
        self.run, self.folder, self.flags = run, model.parent, flags
        self.source = shutil.copytree(Path(__file__).with_name("consumer"), self.folder / "source")
        self.build = self.folder / "build"

    def configure(self, route, uses, fails=False, **definitions):
        self.uses = uses
        definitions |= {"ROUTE": route, "USES": ";".join(uses), "CMAKE_EXPORT_COMPILE_COMMANDS": 1}
        flags = [f"-D{name}={value}" for name, value in (self.flags | definitions).items()]
        command = ["cmake", "-GNinja", "-S", self.source, "-B", self.build, *flags]
        return " ".join(self.run(*command, fails=fails).split())

    def check_programs(self):
        self.run("cmake", "--build", self.build)
        for name in self.uses:
            assert self.run(self.build / name, cwd=self.folder) == OUTPUTS[name]

    def check_undisturbed(self):
        before, after = ((self.build / f"{name}.txt").read_text() for name in ("before", "after"))
        assert "CMAKE_CXX_COMPILER=" in before
        assert set(after.splitlines()) ^ set(before.splitlines()) == set()
        for entry in json.loads((self.build / "compile_commands.json").read_text()):
            if Path(entry["file"]).parent == self.source:
                assert not re.search(r" -(W(?!error)|D(?!NDEBUG)|f(?!no-exc)|m)", entry["command"])

    def check_no_dependency(self):
        assert not DEPENDENCIES.search((self.build / "CMakeCache.txt").read_text())
        assert all(path.name.startswith("dimwise-") for path in self.build.glob("_deps/*"))


@pytest.fixture
def consumer(run, model, same_flags):
    return Consumer(run, model, same_flags)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, run, built):
    """An installed copy, moved away from where it was installed."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", built, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_installed_program(run, prefix, model):
    assert "height % 8 == 0" in run(prefix / "bin/dimwise", "check", model)


def test_installed_package_names_no_path_of_this_machine(prefix):
    files = list(prefix.rglob("*.cmake"))
    assert len(files) > len(ALL)
    for file in files:
        assert not re.search(r"""[\s";:]/\w+/""", file.read_text()), file


def test_installed_headers_need_only_each_other(run, prefix, same_flags, tmp_path):
    include = prefix / "include"
    # An adapter needs the library that it adapts.
    headers = [path for path in include.rglob("*.hpp") if path.parent.name != "adapters"]
    source = tmp_path / "all.cpp"
    source.write_text("".join(f"#include <{path.relative_to(include)}>\n" for path in headers))
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{include}"]
    run(same_flags["CMAKE_CXX_COMPILER"], *flags, source)


def test_find_package(consumer, prefix):
    consumer.configure("find_package", ALL, CMAKE_PREFIX_PATH=prefix)
    consumer.check_programs()
    consumer.check_undisturbed()


@pytest.mark.parametrize("route", ["add_subdirectory", "FetchContent"])
def test_subproject(consumer, repository, route):
    consumer.build = repository / "build" / route
    # A clone would lie inside the build folder, where ccache would not know its sources.
    consumer.configure(route, ALL, FROM=repository, FETCHCONTENT_SOURCE_DIR_DIMWISE=repository)
    consumer.check_programs()
    consumer.check_undisturbed()
    assert not list(consumer.build.rglob("*_tests")) and not list(consumer.build.glob("**/cli"))
    consumer.run("cmake", "--install", consumer.build, "--prefix", consumer.folder / "prefix")
    assert not (consumer.folder / "prefix").exists()


def test_subproject_compiles_only_what_is_linked_and_sets_no_build_type(run, model, repository):
    consumer = Consumer(run, model, {})
    consumer.configure("add_subdirectory", ["contract"], FROM=repository)
    consumer.check_undisturbed()
    steps = run("cmake", "--build", consumer.build, "--", "-t", "commands", "all")
    assert re.findall(r" -c (\S+)", steps) == [str(consumer.source / "contract.cpp")]


@pytest.mark.parametrize("route", ["find_package", "add_subdirectory", "FetchContent"])
def test_contracts_need_no_dependency(consumer, prefix, repository, route):
    origin = repository.as_uri() if route == "FetchContent" else repository
    consumer.configure(
        route, ["contract"], COMPONENTS="contract", FROM=origin, CMAKE_PREFIX_PATH=prefix
    )
    consumer.check_programs()
    consumer.check_no_dependency()


def test_contracts_install_alone(run, consumer, repository, tmp_path):
    build, prefix = tmp_path / "alone", tmp_path / "prefix"
    run("cmake", "-GNinja", "-S", repository, "-B", build, "-DDIMWISE_COMPONENTS=contract")
    assert not DEPENDENCIES.search((build / "CMakeCache.txt").read_text())
    run("cmake", "--install", build, "--prefix", prefix)
    consumer.configure("find_package", ["contract"], CMAKE_PREFIX_PATH=prefix)
    consumer.check_programs()
    consumer.check_no_dependency()
    error = consumer.configure("find_package", [], fails=True, COMPONENTS="model")
    assert "dimwise::model is not among the installed components: contract" in error


def test_a_missing_dependency_stops_only_its_component(consumer, prefix):
    if "fmt::fmt" not in next(prefix.rglob("dimwise-model.cmake")).read_text():
        pytest.skip("fmt was fetched, and is inside the library")
    without_fmt = {"CMAKE_PREFIX_PATH": prefix, "CMAKE_DISABLE_FIND_PACKAGE_fmt": "ON"}
    log = consumer.configure("find_package", ["contract", "einops"], **without_fmt)
    assert "dimwise::model is left out: it needs fmt" in log
    error = consumer.configure("find_package", [], fails=True, COMPONENTS="model")
    assert "dimwise::model needs fmt" in error


def test_a_misspelt_component_is_named(consumer, repository):
    error = consumer.configure(
        "add_subdirectory", [], fails=True, FROM=repository, COMPONENTS="contracts"
    )
    assert "names `contracts`, but the components are contract, einops and model" in error
