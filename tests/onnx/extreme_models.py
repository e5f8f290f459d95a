"""Files that ask for more memory or work than dimwise gives, encoded by hand to be quick."""

from tests.onnx.model_files import field, varint

FLOAT, INT64, BOOL, DOUBLE = 1, 7, 9, 11


def text(tag, *names):
    return b"".join(field(tag, name.encode()) for name in names)


def attribute(name, value):
    """From an integer, a list of them, an encoded graph, or "@name" for a function's attribute."""
    if isinstance(value, int):
        held = field(3, value) + field(20, 2)
    elif isinstance(value, list):
        held = field(8, b"".join(map(varint, value))) + field(20, 7)
    elif isinstance(value, bytes):
        held = field(6, value) + field(20, 5)
    else:
        held = text(21, value[1:]) + field(20, 7)
    return text(1, name) + held


def node(op, inputs, outputs, tag=1, name="", **attributes):
    """Names are separated by spaces, and `_` is one that is left out. In a function, tag is 7."""
    domain, _, op = op.rpartition(".")
    fields = text(1, *(x.strip("_") for x in inputs.split())) + text(2, *outputs.split())
    fields += text(3, name) + text(4, op) + text(7, domain)
    return field(tag, fields + b"".join(field(5, attribute(*one)) for one in attributes.items()))


def tensor_type(dtype, axes):
    dims = (field(1, text(2, axis) if isinstance(axis, str) else field(1, axis)) for axis in axes)
    return field(1, field(1, dtype) + field(2, b"".join(dims)))


def given(name, *axes, dtype=FLOAT):
    return field(11, text(1, name) + field(2, tensor_type(dtype, axes)))


def takes(*names):
    return b"".join(field(11, text(1, name)) for name in names)


def gives(*names):
    return b"".join(field(12, text(1, name)) for name in names)


def integers(name, values):
    """A scalar from an integer, and a vector from a list."""
    dims = field(1, len(values)) if isinstance(values, list) else b""
    packed = b"".join(map(varint, values if isinstance(values, list) else [values]))
    return field(5, dims + field(2, INT64) + field(7, packed) + text(8, name))


def function(name, nodes, inputs="x", outputs="y"):
    fields = text(1, name) + text(4, *inputs.split()) + text(5, *outputs.split())
    return field(25, fields + nodes + text(10, "local"))


def model(graph, rest=b""):
    opsets = field(8, field(2, 18)) + field(8, text(1, "local") + field(2, 1))
    return field(1, 10) + field(7, graph) + opsets + rest


def each(count, make):
    return b"".join(map(make, range(count)))


X = given("x", "n")


# Refused as they are read. Each takes the count that the limit is on.


def many_nodes(count):
    return model(field(1, b"") * count)


def many_values(count):
    return model(takes("") * count)


def many_edges(count):
    return model(field(1, field(1, b"") * count))


def many_weights(count):
    return model(field(5, b"") * count)


def many_functions(count):
    return model(X, field(25, b"") * count)


def many_bodies(count):
    return model(field(1, field(5, field(11, b"") * count + field(20, 10))))


def many_attributes(count):
    full, rest = divmod(count, 1000)
    return model(field(1, field(5, b"") * 1000) * full + field(1, field(5, b"") * rest))


def many_attributes_on_a_node(count):
    return model(X + node("local.Own", "x", "y", **{f"a{i}": i for i in range(count)}))


def long_list(count):
    return model(field(1, field(5, field(8, bytes(count)) + field(20, 7))))


def many_types(count):
    return model(field(13, field(2, b"") * count))


def many_declared_axes(count):
    return model(field(13, field(2, field(1, field(2, field(1, b"") * count)))))


def many_dynamic_axes(count):
    full, rest = divmod(count, 50)
    return model(each(full, lambda i: given(f"x{i}", *[""] * 50)) + given("x", *[""] * rest))


def high_input_rank(count):
    return model(given("x", *[1] * count))


def high_weight_rank(count):
    return model(field(5, field(1, 1) * count + field(2, INT64) + field(7, 0) + text(8, "w")))


def long_value_name(count):
    return model(given("x" * count, 1))


def long_size_name(count):
    return model(given("x", "n" * count))


def much_metadata(count):
    return model(X, field(14, b"") * (count - 1))


# Analysed in part. Each has the input `x` and the output `y`.


def calls(depth, fan_out, leaf=None, **attributes):
    """Each function calls the next `fan_out` times."""
    passed = {name: f"@{name}" for name in attributes}

    def level(i):
        names = ["x", *(f"t{k}" for k in range(1, fan_out)), "y"]
        call = lambda k: node(f"local.f{i + 1}", names[k], names[k + 1], 7, **passed)  # noqa: E731
        return function(f"f{i}", each(fan_out, call))

    last = function(f"f{depth}", leaf or node("Relu", "x", "y", 7))
    graph = X + node("local.f0", "x", "y", **attributes) + gives("y")
    return model(graph, each(depth, level) + last)


def fanning_calls():
    return calls(60, 2)


def fanning_calls_of_a_wide_node():
    return calls(40, 2, node("Sum", "x " * 100_000, "y", 7))


def fanning_calls_with_a_long_list():
    leaf = node("Constant", "", "c", 7, value_ints="@list") + node("Relu", "x", "y", 7)
    return calls(40, 2, leaf, list=[1] * 100_000)


def fanning_calls_of_a_dead_branch():
    dead = each(20_000, lambda i: node("Relu", "x", f"d{i}")) + gives("d0")
    live = node("Relu", "x", "r") + gives("r")
    leaf = node("Constant", "", "one", 7, value_int=1) + node("Cast", "one", "c", 7, to=BOOL)
    return calls(40, 2, leaf + node("If", "c", "y", 7, then_branch=live, else_branch=dead))


def fanning_calls_of_an_error():
    return calls(40, 2, node("Relu", "x", "y", 7, **{"a" * 10_000: 1}))


def nested_loops(depth=30):
    """Each level grows what it carries in a way that fits no guess."""
    body = node("Concat", f"x{depth} x{depth}", f"y{depth}", axis=0)
    for i in reversed(range(depth)):
        inner = takes(f"i{i}", f"go{i}", f"x{i + 1}") + body + gives(f"go{i}", f"y{i + 1}")
        body = node("Loop", f"passes _ x{i or ''}", f"y{i or ''}", body=inner)
    return model(X + integers("passes", 32) + body + gives("y"))


def branches_of_many_ranks(count=40):
    """One node reads `count` values, each of which has one of two ranks."""

    def choice(i):
        same = node("Relu", "x", "a") + gives("a")
        wider = node("Unsqueeze", "x zero", "b") + gives("b")
        pick = node("If", f"c{i}", f"v{i}", then_branch=same, else_branch=wider)
        return given(f"c{i}", dtype=BOOL) + pick

    total = node("Sum", " ".join(f"v{i}" for i in range(count)), "y")
    return model(X + integers("zero", [0]) + each(count, choice) + total + gives("y"))


def sizes_chain(count, step, start=b""):
    """`step(i)` makes the size `s{i + 1}` from `s{i}`, and the last is the length of `y`."""
    first = (
        given("x", "n", "m") + node("Shape", "x", "s0", end=1) + node("Shape", "x", "m", start=1)
    )
    last = node("ConstantOfShape", f"s{count}", "y") + gives("y")
    return model(first + start + each(count, step) + last)


def tangling(i):
    """Doubles the length of the formula, in a way that no algebra undoes."""
    return (
        node("Div", f"s{i} m", f"q{i}")
        + node("Add", f"q{i} m", f"r{i}")
        + node("Mod", f"s{i} r{i}", f"s{i + 1}")
    )


def real_chain(count, op, operands):
    """Applies `op` again and again to `n` as a double, which the algebra leaves as it is."""

    def step(i):
        made = node(op, f"r{i} " * operands, f"r{i + 1}")
        return made + node("Cast", f"r{i + 1}", f"s{i + 1}", to=INT64)

    return sizes_chain(count, step, node("Cast", "s0", "r0", to=DOUBLE))


def huge_formula():
    return real_chain(20, "Mul", 2)


def deep_formula():
    return real_chain(120, "Sqrt", 1)


def tangled_formula():
    return sizes_chain(200, tangling)


def many_broadcast_sizes(count=20_000):
    inputs = each(count, lambda i: given(f"x{i}", f"n{i}"))
    return model(inputs + node("Sum", " ".join(f"x{i}" for i in range(count)), "y") + gives("y"))


def huge_number():
    return sizes_chain(100, lambda i: node("Add", f"s{i} s{i}", f"s{i + 1}"))


def hard_conditions(count=3000):
    """Demands on `n` whose solutions have long periods and many exceptions."""

    def demand(i):
        return (
            integers(f"p{i}", [8191 - 2 * i])
            + node("Mod", f"s p{i}", f"r{i}")
            + node("Sub", f"r{i} one", f"t{i}")
            + node("ConstantOfShape", f"t{i}", f"z{i}")
        )

    first = X + integers("one", [1]) + node("Shape", "x", "s")
    return model(first + each(count, demand) + node("Relu", "x", "y") + gives("y"))
