"""What only a compiler can show: errors, other build flags, and generated headers."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import onnx

ROOT = Path(__file__).resolve().parents[2]
PRELUDE = "#include <dimwise/contract.hpp>\nusing namespace dimwise;\n"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


def compile_text(folder, text, *flags, compiler="c++"):
    (folder / "main.cpp").write_text(text)
    strict = ["-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"]
    return run(compiler, *strict, *flags, folder / "main.cpp", "-o", folder / "main")


def output_of(folder, text, *flags, compiler="c++"):
    built = compile_text(folder, text, *flags, compiler=compiler)
    assert built.returncode == 0, built.stderr
    done = run(folder / "main")
    assert done.returncode == 0, done.stdout
    return done.stdout


# A mistake, its twin without the mistake, and what the compiler must say.
MISTAKES = [
    ('match<"a (b">(x)', 'match<"a (b)">(x)', "column 5: expected `)`"),
    ('match<"(h p)">(x)', 'match<"(h p)">(x, "p"_d = 2)', "column 2: cannot solve for `h`"),
    ('match<"p">(x, "q"_d = 2)', 'match<"p">(x, "p"_d = 2)', "`q` is given, but"),
    ('match<"h">(x)["w"_d]', 'match<"h">(x)["h"_d]', "the match has no name `w`"),
    ('match<"a, b">(x)', 'match<"a, b">(x, x)', "fewer tensors are passed"),
    ('match<"a">(1.5)', 'match<"a">({1})', "not a tensor, a shape or a binding"),
    ('match<"*a">(x).get<"a">()[0]', 'match<"*a">(x)["a"_d]', "gives only sizes"),
]


def test_each_mistake_is_one_error_and_its_twin_compiles(tmp_path):
    def unit(column):
        calls = (f"void f{i}() {{ (void){row[column]}; }}\n" for i, row in enumerate(MISTAKES))
        return PRELUDE + "constexpr long x[] = {4};\n" + "".join(calls)

    twins = compile_text(tmp_path, unit(1), "-fsyntax-only")
    assert twins.returncode == 0, twins.stderr
    errors = compile_text(tmp_path, unit(0), "-fsyntax-only").stderr
    assert errors.count("error:") == len(MISTAKES), errors
    lines = [line for line in errors.splitlines() if "error:" in line]
    for _, _, expected in MISTAKES:
        assert any(expected in line for line in lines)


def test_no_exceptions_no_periodic_checks_and_no_allocation(tmp_path):
    main = """#include <cstdio>
    int allocations = 0;
    void* operator new(std::size_t n) { return ++allocations, std::malloc(n); }
    void operator delete(void* p) noexcept { std::free(p); }
    void operator delete(void* p, std::size_t) noexcept { std::free(p); }
    int main() {
      const int x[] = {2, 3, 8};
      const auto parsed = Contract::parse("*b (h p)").value();
      bool ok = parsed.try_match(x, "p"_d = 4).has_value();
      allocations = 0;
      const auto d = match<"*b (h p)">(x, "p"_d = 4);
      ok = ok && try_match<"*b 8">(x, d) && parsed.try_match(x, "p"_d = 2);
      DIMWISE_EVERY_NTH(ok = false);
      const int passing = allocations;
      const auto failed = try_match<"a">(x);
      std::printf("%d %d %s %d", ok, passing, failed.error().code(), allocations > 0);
    }"""
    flags = ["-fno-exceptions", "-DDIMWISE_NO_PERIODIC_CHECKS"]
    assert output_of(tmp_path, PRELUDE + main, *flags) == "1 0 wrong-rank 1"


@pytest.mark.skipif(
    not (shutil.which("clang++-19") and Path("/usr/lib/llvm-19/include/c++/v1/mdspan").exists()),
    reason="the mdspan adapter needs clang 19 with libc++",
)
def test_mdspan(tmp_path):
    text = """#include <mdspan>
    constexpr float values[6] = {};
    constexpr std::mdspan<const float, std::dextents<int, 2>, std::layout_left> x(values, 2, 3);
    static_assert(match<"float32 2 n">(x)["n"_d] == 3 && !try_match<"int8 ...">(x));
    static_assert(strides_of(x) == Dims{1, 2} && data_of(x) == values);
    static_assert(try_match<"">(std::mdspan(values + 0)).has_value());"""
    flags = ["-std=c++23", "-stdlib=libc++", "-fsyntax-only"]
    built = compile_text(tmp_path, PRELUDE + text, *flags, compiler="clang++-19")
    assert built.returncode == 0, built.stderr


def dimwise(*arguments):
    return run(os.environ["DIMWISE"], *arguments)


def test_headers_accept_what_the_analysis_accepts(tmp_path):
    """DIMWISE_HEADER_MODELS may list further models."""
    models = [*ROOT.glob("examples/*.onnx"), *os.environ.get("DIMWISE_HEADER_MODELS", "").split()]
    text, expected = "#include <cstdio>\n", ""
    main = ""
    for number, model in enumerate(models):
        assert dimwise("header", model, "-o", tmp_path / f"m{number}.hpp").returncode == 0
        text += f'#include "m{number}.hpp"\n'
        report = json.loads(dimwise("check", model, "--json").stdout)
        names = [name for name, symbol in report["symbols"].items() if symbol["from"] == "input"]
        probes = [{}] + [{name: size} for name in names for size in (1, 7, 64, 100, 5000)]
        for probe in probes:
            sizes = dict.fromkeys(names, 32) | probe
            flags = [f"--dim={name}={size}" for name, size in sizes.items()]
            at = json.loads(dimwise("check", model, "--json", *flags).stdout)
            expected += "1" if at["ok"] else "0"
            shapes = ([sizes.get(d, d) for d in report["values"][v]["shape"]] for v in at["inputs"])
            call = f"dimwise::try_match<m{number}_shapes::inputs>({tensors(shapes, at, 'inputs')})"
            outputs = [at["values"][name]["shape"] for name in at["outputs"]]
            if at["ok"] and all(isinstance(d, int) for shape in outputs for d in shape):
                shapes = tensors(outputs, at, "outputs")
                call = f"dimwise::try_match<m{number}_shapes::outputs>({shapes}, {call}.value())"
            main += f'std::printf("%d", {call}.has_value());\n'
    assert set(expected) == {"0", "1"}
    assert output_of(tmp_path, f"{text}int main() {{\n{main}}}") == expected


def tensors(shapes, report, side):
    return ", ".join(
        f"dimwise::ShapeRef(dimwise::Dims{{{', '.join(map(str, shape))}}}, "
        f'*dimwise::dtype_from_name("{report["values"][name]["dtype"]}"))'
        for shape, name in zip(shapes, report[side], strict=True)
    )


def test_names_stay_text_in_a_header(tmp_path):
    name = '"; int x; /* ??/\n\\1 größe \\'
    axes = ["where", "_", "größe", '*/ "']
    x, y = (onnx.helper.make_tensor_value_info(n, 1, axes) for n in (name, "1"))
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", [name], ["1"])], "g", [x], [y])
    model, header = tmp_path / "m.onnx", tmp_path / "m.hpp"
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), model
    )
    assert dimwise("header", model, "-o", header, "--namespace", "a::b").returncode == 0
    assert re.fullmatch(r"[ -~\n]*", header.read_text())
    main = """#include "m.hpp"\n#include <cstdio>
    constexpr std::int64_t shapes[][4] = {{0, 2, 3, 4}, {2, 0, 3, 4}};
    constexpr dimwise::ShapeRef x(shapes[0], dimwise::DType::float32), y(shapes[1], x.dtype);
    constexpr auto sizes = dimwise::match<a::b::inputs>(x);
    static_assert(dimwise::try_match<a::b::outputs>(x, sizes).has_value());
    static_assert(!dimwise::try_match<a::b::outputs>(y, sizes));
    int main() { std::fputs(a::b::input_names[0].data(), stdout); }"""
    assert output_of(tmp_path, main) == name
    for wrong in (["-o", model], ["-o", tmp_path / "no/m.hpp"], ["-o", header, "--namespace", "1"]):
        assert dimwise("header", model, *wrong).returncode == 2
