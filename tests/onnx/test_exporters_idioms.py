"""Sizes that exporters compute in roundabout ways."""

from model_files import shapes


def test_a_while_loop_with_an_int32_counter():
    outcome = shapes("""g (float[T, 3] x) => (y)
        <int32 zero = {0}, int32 one = {1}, int64 at = {0}> {
        size = Shape(x)
        wide = Gather(size, at)
        end = Cast<to=6>(wide)
        starts = Less(zero, end)
        last, y = Loop("", starts, zero) <body = b (int64 i, bool c, int32 t) => (on, next, row) {
            row = Gather(x, t)
            next = Add(t, one)
            on = Less(next, end)
        }>
    }""")
    assert (outcome.shape("y"), outcome.report["complete"]) == (["T", 3], True)


def test_repeats_of_each_row_by_given_counts():
    model = """g (float[3, 4] x, int64[3] counts) => (y)
        <int64[3] ones = {1, 1, 1}, int64 three = {3}, int64[1] width = {4}> {
        rows = SplitToSequence(x, ones)
        times = SplitToSequence(counts, ones)
        none = SequenceEmpty()
        parts = Loop(three, , none) <body = b (int64 i, bool go, so_far) => (on, more) {
            on = Identity(go)
            row = SequenceAt(rows, i)
            count = SequenceAt(times, i)
            to = Concat<axis=0>(count, width)
            repeated = Expand(row, to)
            more = SequenceInsert(so_far, repeated)
        }>
        y = ConcatFromSequence<axis=0>(parts)
    }"""
    assert shapes(model, "--value=counts=2,1,4").shape("y") == [7, 4]


def test_the_looser_of_the_bounds_that_two_branches_demand():
    outcome = shapes("""g (float[n] x, bool c) => (y)
        <int64[1] few = {5}, int64[1] many = {9}> {
        size = Shape(x)
        y = If(c) <then_branch = a () => (t) { left = Sub(few, size)  t = ConstantOfShape(left) },
                   else_branch = b () => (e) { rest = Sub(many, size)  e = ConstantOfShape(rest) }>
    }""")
    assert [one["holds"] for one in outcome.report["conditions"]] == ["n <= 9"]
