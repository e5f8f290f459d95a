"""Sequences and optionals. Each step ends in a tensor, where a wrong claim shows."""

from fuzz.differential.draw import Draw
from fuzz.differential.generators.arithmetic import size
from fuzz.differential.generators.control import body_graph, first_turn, result_of
from fuzz.differential.generators.movement import alike, pieces
from fuzz.differential.registry import generator
from fuzz.differential.value import Value, type_number
from onnx import helper

_ELEMENTS = ("float32", "float32", "int64")


def _shortest(sequence: Value) -> int:
    return min(len(sample) for sample in sequence.samples)


def _position(g: Draw, sequence: Value, *, past_the_end: bool = False) -> Value:
    count = _shortest(sequence)
    high = count - (not past_the_end)
    return g.scalar(size(g, -count, high) if g.chance(0.25) else g.between(-count, high))


def _split(g: Draw) -> Value:
    x = g.tensor(_ELEMENTS, (1, 3))
    dim = g.pick(*x.dims)
    split = None
    if g.chance(0.6):
        split = g.scalar(size(g, 1, 4)) if g.chance(0.6) else g.vector(pieces(g, dim))
    return g.op("SplitToSequence", x, split, axis=g.signed(dim.axis, x.rank), keepdims=g.flag())


def _construct(g: Draw) -> Value:
    x = g.tensor(_ELEMENTS, (1, 3))
    axis = g.axis(x.rank + 1)
    return g.op("SequenceConstruct", x, *(alike(g, x, axis) for _ in range(g.between(0, 2))))


def _sequence(g: Draw) -> Value:
    known = g.existing(lambda x: x.kind == "sequence" and x.producer and _shortest(x))
    return known if known and g.chance(0.7) else g.pick(_split, _construct)(g)


def _read(g: Draw, sequence: Value, op: str = "") -> Value:
    op = op or g.pick("SequenceAt", "SequenceLength", "ConcatFromSequence")
    if op == "SequenceLength" or not _shortest(sequence):
        return g.op("SequenceLength", sequence)
    if op == "SequenceAt":
        return g.op(op, sequence, _position(g, sequence))
    stacked = g.flag()
    rank = sequence.samples[0][0].ndim + (stacked or 0)
    return g.op(op, sequence, axis=g.signed(g.axis(rank), rank), new_axis=stacked)


@generator("SequenceConstruct", "SplitToSequence", since=11, weight=2)
def make(g: Draw, op: str) -> None:
    _read(g, _construct(g) if op == "SequenceConstruct" else _split(g))


@generator("SequenceAt", "SequenceLength", "ConcatFromSequence", since=11, weight=1.5)
def read(g: Draw, op: str) -> None:
    _read(g, _sequence(g), op)


@generator("SequenceEmpty", since=11, weight=0.5)
def fill_empty(g: Draw, op: str) -> None:
    x = g.tensor(_ELEMENTS)
    sequence = g.op(op, dtype=type_number(x.dtype))
    for _ in range(g.between(0, 2)):
        sequence = g.op("SequenceInsert", sequence, alike(g, x, 0))
    _read(g, sequence)


@generator("SequenceInsert", "SequenceErase", since=11, weight=1.5)
def edit(g: Draw, op: str) -> None:
    sequence = _sequence(g)
    position = (
        _position(g, sequence, past_the_end=op == "SequenceInsert") if g.chance(0.6) else None
    )
    if op == "SequenceErase":
        _read(g, g.op(op, sequence, position))
    else:
        item = alike(g, g.op("SequenceAt", sequence, g.constant(0)), g.between(0, 2))
        _read(g, g.op(op, sequence, item, position))


@generator("SequenceMap", since=17, weight=0.7)
def sequence_map(g: Draw, op: str) -> None:
    sequence = _sequence(g)
    g.require(_shortest(sequence) and len(g.scopes) == 1)
    with g.body() as scope:
        item = g.parameter([sample[0] for sample in sequence.samples])
        g.grow(1)
        body = body_graph(g, scope, [item], [result_of(g, scope, item)])
    _read(g, g.op(op, sequence, body=body))


@generator("Loop", since=13, weight=1.2)
def collect_in_loop(g: Draw, op: str) -> None:
    """PyTorch's export of a list that a loop appends to."""
    x = g.tensor(_ELEMENTS, (1, 3))
    empty = g.op("SequenceEmpty", dtype=type_number(x.dtype))
    trips = g.scalar(size(g, 1, x.dims[0]))
    with g.body() as scope:
        turn, going = first_turn(g)
        item = g.op("Gather", x, turn)
        if g.chance(0.4):
            end = g.op("Add", turn, g.constant([1]))
            item = g.op("Slice", x, g.constant([0]), end)
        body = body_graph(g, scope, [turn, going], [g.op("Identity", going)], 2)
    carried, grown = g.fresh_name("s"), g.fresh_name("s")
    body.node.append(helper.make_node("SequenceInsert", [carried, item.name], [grown], grown))
    body.input.append(helper.make_tensor_sequence_value_info(carried, type_number(x.dtype), None))
    body.output.append(helper.make_tensor_sequence_value_info(grown, type_number(x.dtype), None))
    _read(g, g.op(op, trips, g.constant(True), empty, body=body))


@generator("Optional", "OptionalHasElement", "OptionalGetElement", since=15, weight=1.2)
def optional(g: Draw, op: str) -> None:
    x = g.tensor(_ELEMENTS) if g.chance(0.8) else _sequence(g)
    if op == "OptionalHasElement" and g.chance(0.4):
        g.op(op, g.op("Optional", type=helper.make_tensor_type_proto(type_number("float32"), [2])))
        return
    held = x if g.opset >= 18 and op != "Optional" and g.chance(0.3) else g.op("Optional", x)
    result = g.op("OptionalGetElement" if op == "Optional" else op, held)
    if result.kind == "sequence":
        _read(g, result)
