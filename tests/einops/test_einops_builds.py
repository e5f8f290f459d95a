"""What only a compiler can show about einops: its errors, and builds without exceptions."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PRELUDE = """#include <dimwise/einops.hpp>
using namespace dimwise;
struct Own { float elements[4]; };
template <> struct dimwise::TensorAdapter<Own> {
  static Dims shape(const Own&) { return {4}; }
  static const float* data(const Own& own) { return own.elements; }
};
extern Own own;
extern View<const float> x;
extern Array<float> out;
extern Array<double> wide;
extern AnyArray any;
"""

# A mistake, its twin without the mistake, and what the compiler must say.
MISTAKES = [
    ('rearrange<"a (b -> a b">(x)', 'rearrange<"a (b) -> a b">(x)', "column 6: expected `)`"),
    ('rearrange<"a b -> a">(x)', 'reduce<"a b -> a", Reduction::sum>(x)', "`b` is not in the"),
    ('rearrange<"(a b) -> b a">(x)', 'rearrange<"(a b) -> b a">(x, "a"_d = 2)', "size of `a`"),
    ('repeat<"a -> a r">(x, "q"_d = 2)', 'repeat<"a -> a r">(x, "r"_d = 2)', "has no axis `q`"),
    ('einops<"a b -> b">(x)', 'einops<"max(a) b -> b">(x)', "`a` is not in the"),
    ('einsum<"i, i ->">(x)', 'einsum<"i, i ->">(x, x)', "one tensor for each input"),
    ('pack<"a b">(x, x)', 'pack<"a *">(x, x)', "needs a `*`"),
    ('view<"a -> a">(Own())', 'view<"a -> a">(own)', "would dangle"),
    ('rearrange_into<"a -> a">(x, out)', 'rearrange_into<"a -> a">(out, x)', "elements are const"),
    ("View<float>(Array<float>({4}))", "View<float>{out}", "deleted"),
    ('View<float>(reduce<"a ->", Reduction::sum>(any))', "View<float>{any}", "deleted"),
    ("View<double>(Array<double>({4}).erased())", "View<double>(wide.erased())", "deleted"),
    ("View<const float>(contiguous(x))", "View<const float>(View<float>{out})", "deleted"),
    ("flip(Own(), 0)", "flip(own, 0)", "would dangle"),
    (
        'rearrange_into<"a -> a">(wide, x)',
        'rearrange_into<"a -> a">(wide, x, Convert{})',
        "Convert",
    ),
    ('einsum<"i, i -> i">(x, wide)', 'einsum<"i, i -> i">(x, any)', "element types differ"),
    ('einsum<"ii->i">(x)', 'einsum<"i i->i">(x)', "separate them"),
]


def test_each_mistake_is_one_error_and_its_twin_compiles():
    def check(column):
        calls = (f"void f{i}() {{ (void){row[column]}; }}\n" for i, row in enumerate(MISTAKES))
        flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-fno-exceptions", "-fsyntax-only"]
        command = [os.environ.get("CXX", "c++"), *flags, f"-I{ROOT / 'include'}", "-xc++", "-"]
        text = PRELUDE + "".join(calls)
        return subprocess.run(command, input=text, capture_output=True, text=True, check=False)

    twins = check(1)
    assert twins.returncode == 0, twins.stderr
    errors = check(0).stderr
    assert errors.count("error:") == len(MISTAKES), errors
    for _, _, expected in MISTAKES:
        assert expected in errors
