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
add_executable(einops einops.cpp)
target_compile_options(einops PRIVATE -fno-exceptions)
target_link_libraries(einops PRIVATE dimwise::einops)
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

# It prints the allocations that views take, a product and the code of an error.
EINOPS = """
#include <cstdio>
#include <dimwise/einops.hpp>

int allocations = 0;
void* operator new(std::size_t bytes) { return ++allocations, std::malloc(bytes); }

int main() {
  using namespace dimwise;
  const float elements[] = {1, 2, 3, 4};
  const View x(elements, {4});
  allocations = 0;
  const auto m = view<"r c -> r copy:4 c">(rearrange<"(c r) -> r c">(x, "r"_d = 2));
  std::printf("%d ", allocations);
  std::printf("%g %s", einsum<"r n c, r n c ->">(m, m)(), try_view<"a -> a">(m).error().code());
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
    (tmp_path / "einops.cpp").write_text(EINOPS)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    build = tmp_path / "build"
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    assert run(build / "user") == "4"
    assert run(build / "einops") == "0 120 wrong-rank"
