"""An installed copy works for a project that knows only its prefix."""

import os
import subprocess
from pathlib import Path

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
find_package(dimwise 0.1 REQUIRED)
add_executable(user main.cpp)
target_link_libraries(user PRIVATE dimwise::model)
"""

MAIN = """
#include <cstdio>

int main() {
  const auto program = dimwise::ShapeProgram::compile({"(h + 31)//32"}, {{"h", {}}}).value();
  const std::int64_t height[] = {100};
  std::int64_t rows[1];
  if (program.evaluate_at(height, rows)) std::printf("%d", static_cast<int>(rows[0]));
}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_find_package_and_every_public_header(tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", Path(os.environ["DIMWISE"]).parent, "--prefix", prefix)
    assert "dimwise" in run(prefix / "bin/dimwise", "--version")

    include = prefix / "include"
    # An adapter needs the library that it adapts.
    paths = [h for h in include.rglob("*.hpp") if h.parent.name != "adapters"]
    headers = "".join(f"#include <{h.relative_to(include)}>\n" for h in paths)
    (tmp_path / "main.cpp").write_text(headers + MAIN)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    build = tmp_path / "build"
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    assert run(build / "user") == "4"
