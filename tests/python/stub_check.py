"""Runs mypy's stubtest on the extension modules, which it cannot inspect as they are.

nanobind's functions are of a type of their own, and keep their signatures as text. So each is first
replaced by a plain function with the same parameters.
"""

import ast
import contextlib
import importlib
import io
import re
import sys

from mypy import stubtest

MODULES = ["dimwise._model", "dimwise._arrays"]
BESIDE_THE_POINT = re.compile(
    r"metaclass differs"  # true of every nanobind class
    r"|__init__ is inconsistent, stub does not have \*args"  # one that Python cannot construct
    r'|differs from runtime parameter "arg\d*"'  # a positional parameter without a name
    r"|Match\.get is"  # Mapping's own, on which typeshed and Python differ
)


def plain(function):
    signature = function.__nb_signature__[0][0]
    # Types may be spelt as in C++, and defaults are numbered placeholders.
    signature = re.sub(r"\\=?\d+", "...", re.sub(r"::|<.*?>", "_", signature.split(" -> ")[0]))
    tree = ast.parse(signature + ": ...")
    for parameter in ast.walk(tree):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    scope = {}
    exec(ast.unparse(tree), scope)
    return scope[tree.body[0].name]


def replace_functions(owner):
    for name, member in list(vars(owner).items()):
        if hasattr(member, "__nb_signature__"):
            setattr(owner, name, plain(member))
        elif isinstance(member, type) and member.__module__ == owner.__name__:
            replace_functions(member)


if __name__ == "__main__":
    for name in MODULES:
        replace_functions(importlib.import_module(name))
    flags = ["--concise", "--ignore-disjoint-bases", *MODULES]
    with contextlib.redirect_stdout(io.StringIO()) as report:
        stubtest.test_stubs(stubtest.parse_options(flags))
    faults = [line for line in report.getvalue().splitlines() if not BESIDE_THE_POINT.search(line)]
    sys.exit("\n".join(faults) or 0)
