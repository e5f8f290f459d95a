"""If, Loop, Scan and local functions, with bodies grown by the other generators."""

from collections.abc import Sequence

import numpy as np

import onnx
from fuzz.differential import graphs
from fuzz.differential.builder import LOCAL_DOMAIN, Scope
from fuzz.differential.draw import Draw
from fuzz.differential.generators.arithmetic import predicate, size
from fuzz.differential.generators.movement import alike
from fuzz.differential.registry import generator
from fuzz.differential.value import Value, type_number
from onnx import helper

_STATE = ("float32", "float32", "int64")
_DEEPEST = 2


def body_graph(
    g: Draw, scope: Scope, inputs: Sequence[Value], outputs: Sequence[Value], scalars: int = 0
) -> onnx.GraphProto:
    # ONNX Runtime has to be told that a Loop's counter and condition are scalars.
    parameters = [value.declaration(with_shape=True) for value in inputs[:scalars]]
    parameters += (value.declaration() for value in inputs[scalars:])
    results = [value.declaration() for value in outputs]
    return helper.make_graph(scope.nodes, g.fresh_name("body"), parameters, results)


def result_of(g: Draw, scope: Scope, like: Value) -> Value:
    """The scope's last tensor, or else `like`, as a new value with the type of `like`."""
    made = [x for x in scope.values if x.kind == "tensor" and x.dtype != "object"]
    return g.op("Identity", g.cast(made[-1] if made else like, like.dtype))


def _truth(g: Draw) -> Value:
    if g.chance(0.7):
        return predicate(g)
    return g.input("bool", []) if g.chance(0.7) else g.constant(g.chance(0.5))


def _branch(g: Draw, likes: Sequence[Value]) -> onnx.GraphProto:
    with g.body() as scope:
        results = []
        for like in likes:
            g.op("Identity", like)
            g.grow(g.pick(0, 1, 1, 2))
            results.append(result_of(g, scope, like))
        return body_graph(g, scope, [], results)


@generator("If", weight=4)
def branch(g: Draw, op: str) -> None:
    g.require(len(g.scopes) <= _DEEPEST)
    likes = [g.tensor(_STATE) for _ in range(g.pick(1, 1, 1, 2))]
    truth = _truth(g)
    arms = _branch(g, likes), _branch(g, likes)
    g.ops(op, truth, outputs=len(likes), then_branch=arms[0], else_branch=arms[1])


@generator("If", since=11, weight=1.5)
def squeeze_if_one(g: Draw, op: str) -> None:
    """PyTorch's export of `squeeze`. Only one of its arms runs at most sizes."""
    x = g.tensor(_STATE, (1, 4))
    dim = g.pick(*x.dims)
    is_one = g.op("Equal", g.vector([dim]), g.constant([1]))
    with g.body() as scope:
        kept = body_graph(g, scope, [], [g.op("Identity", x)])
    squeeze = helper.make_node("Squeeze", [x.name], [g.fresh_name("v")], g.fresh_name("Squeeze"))
    if g.opset >= 13:
        squeeze.input.append(g.constant([dim.axis]).name)
    else:
        squeeze.attribute.append(helper.make_attribute("axes", [dim.axis]))
    result = Value(squeeze.output[0], x.samples).declaration()
    squeezed = helper.make_graph([squeeze], g.fresh_name("body"), [], [result])
    g.op(op, is_one, then_branch=squeezed, else_branch=kept)
    g.grow(1)


def _next_state(g: Draw, scope: Scope, state: Value, turn: Value) -> Value:
    """The carried value after one turn: the same, grown, shrunk, or anything."""
    kind = g.pick("same", "same", "grown", "grown", "doubled", "shrunk", "by turn", "any")
    if kind == "any":
        g.op("Identity", state)
        g.grow(1)
        return result_of(g, scope, state)
    if kind == "same" or state.rank == 0:
        step = g.cast(turn, state.dtype) if g.chance(0.2) else g.constant(2, state.dtype)
        return g.op(g.pick("Add", "Add", "Sub", "Mul"), state, step)
    axis = g.axis(state.rank)
    if kind in ("grown", "doubled"):
        return g.op(
            "Concat", state, state if kind == "doubled" else alike(g, state, axis), axis=axis
        )
    start = g.constant([1]) if kind == "shrunk" else g.vector([turn])
    return g.op("Slice", state, start, g.constant([2**63 - 1]), g.constant([axis]))


def _stays_small(g: Draw) -> Value:
    """A trip count that is short at any size, since a state may double on every turn."""
    trips = g.input("int64", [], (0, 3)) if g.chance(0.15) else g.scalar(size(g, -1, 9))
    return g.op("Where", g.op("Less", trips, g.constant(9)), trips, g.constant(9))


def first_turn(g: Draw) -> tuple[Value, Value]:
    count = len(g.references)
    return g.parameter([np.array(0)] * count), g.parameter([np.array(True)] * count)


@generator("Loop", since=9, weight=4)
def loop(g: Draw, op: str) -> None:
    g.require(len(g.scopes) <= _DEEPEST)
    initial = [g.tensor(_STATE, (0, 3)) for _ in range(g.pick(1, 1, 1, 2))]
    trips = g.constant(g.between(0, 4)) if g.chance(0.3) else _stays_small(g)
    stops_itself = g.chance(0.3)
    with g.body() as scope:
        turn, going = first_turn(g)
        states = [g.parameter(x.samples) for x in initial]
        nexts = [_next_state(g, scope, state, turn) for state in states]
        if g.chance(0.15):
            nexts.reverse()
        goes_on = g.op("Less", turn, trips) if stops_itself else g.op("Identity", going)
        scanned = []
        if g.chance(0.5):
            like = g.op("Identity", g.pick(turn, *initial, *states))
            g.grow(g.between(0, 1))
            scanned.append(result_of(g, scope, like))
        body = body_graph(g, scope, [turn, going, *states], [goes_on, *nexts, *scanned], 2)
    limit = g.pick(None, g.constant(3)) if stops_itself else trips
    starts = g.scalar(_truth(g)) if g.chance(0.2) else g.maybe(g.constant(True))
    if stops_itself and starts is None:
        starts = g.constant(True)
    g.ops(op, limit, starts, *initial, outputs=len(nexts) + len(scanned), body=body)


@generator("Loop", since=11)
def loop_over_rows(g: Draw, op: str) -> None:
    x = g.tensor(_STATE, (1, 3))
    trips = g.scalar(g.pick(x.dims[0], size(g, 0, x.dims[0])))
    count = g.scalar(size(g, 0, 4))
    with g.body() as scope:
        turn, going = first_turn(g)
        counter = g.parameter(count.samples)
        results = [g.op("Identity", going), g.op("Add", counter, g.scalar(size(g, 0, 9)))]
        results.append(g.op("Gather", x, turn))
        body = body_graph(g, scope, [turn, going, counter], results, 2)
    g.ops(op, trips, g.constant(True), count, outputs=2, body=body)


def _of_its_rank(g: Draw, x: Value) -> Value:
    """The value, after a node that fails at sizes where it has another rank."""
    if x.rank == 0:
        return g.op("Reshape", x, g.constant([]))
    return g.op("Transpose", x, perm=list(range(x.rank)))


@generator("Scan", since=9, weight=2.5)
def scan(g: Draw, op: str) -> None:
    g.require(len(g.scopes) <= _DEEPEST)
    x = g.tensor(_STATE, (1, 3))
    dim = g.pick(*x.dims)
    g.require(dim.least > 0 and x.has_one_rank)
    scanned = {x: dim.axis} | ({g.shaped("float32", [dim, 2]): 0} if g.chance(0.3) else {})
    initial = [_of_its_rank(g, g.tensor(_STATE, (0, 2))) for _ in range(g.between(0, 1))]
    with g.body() as scope:
        states = [g.parameter(value.samples) for value in initial]
        nexts = [g.op("Add", state, g.constant(1, state.dtype)) for state in states]
        rows = [
            g.parameter([np.asarray(sample.take(0, axis)) for sample in value.samples])
            for value, axis in scanned.items()
        ]
        g.grow(g.between(0, 2))
        result = _of_its_rank(g, result_of(g, scope, rows[0]))
        body = body_graph(g, scope, [*states, *rows], [*nexts, result])
    # ONNX Runtime refuses a Scan unless it can tell the rank of each result beforehand.
    for declared, value in zip(body.output, [*nexts, result], strict=True):
        declared.type.CopyFrom(
            helper.make_tensor_type_proto(type_number(value.dtype), [None] * value.rank)
        )
    g.ops(
        op,
        *initial,
        *scanned,
        outputs=len(initial) + 1,
        body=body,
        num_scan_inputs=len(scanned),
        scan_input_axes=[g.signed(axis, value.rank) for value, axis in scanned.items()],
        scan_input_directions=g.maybe([g.between(0, 1) for _ in scanned]),
        scan_output_axes=g.maybe([g.signed(g.axis(result.rank + 1), result.rank + 1)]),
    )


def _lift_attribute(g: Draw, function: onnx.FunctionProto) -> list[onnx.AttributeProto]:
    """Makes one attribute in the body a parameter, and returns what the call then passes."""
    plain = [a for node in function.node for a in node.attribute if a.type in (a.INT, a.INTS)]
    if not plain or g.chance(0.4):
        return []
    inner = g.pick(*plain)
    passed = helper.make_attribute(
        "setting", helper.get_attribute_value(inner), attr_type=inner.type
    )
    inner.CopyFrom(onnx.AttributeProto(name=inner.name, type=inner.type, ref_attr_name="setting"))
    if g.chance(0.3):
        function.attribute_proto.append(passed)
        return []
    function.attribute.append("setting")
    return [passed]


@generator("function", weight=3)
def call(g: Draw, _: str) -> None:
    g.require(len(g.scopes) <= _DEEPEST)
    like = g.tensor(_STATE)
    with g.body() as scope:
        g.grow(g.between(1, 2))
        body = body_graph(g, scope, [], [result_of(g, scope, like)])
    # A function cannot see outer values, so those that it reads become its parameters.
    parameters = graphs.captures(body)
    name, results = g.fresh_name("function"), [body.output[0].name]
    function = helper.make_function(
        LOCAL_DOMAIN, name, parameters, results, body.node, g.opset_imports()
    )
    passed = {a.name: helper.get_attribute_value(a) for a in _lift_attribute(g, function)}
    g.functions.append(function)
    arguments = [g.named(parameter) for parameter in parameters]
    g.op(name, *arguments, domain=LOCAL_DOMAIN, **passed)
    # A second call, with one argument of another size, must not reuse the first one's shapes.
    free = [i for i, x in enumerate(arguments) if x.kind == "tensor" and x.dtype == "float32"]
    if free and g.chance(0.5):
        index = g.pick(*free)
        arguments[index] = alike(g, arguments[index], 0)
        g.attempt(lambda: g.op(name, *arguments, domain=LOCAL_DOMAIN, **passed))
