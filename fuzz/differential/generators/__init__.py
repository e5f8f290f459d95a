"""One module for each family of operators. A new module here is found by itself.

A generator adds a few nodes to the graph:

    @generator("Flatten")
    def flatten(g: Draw, op: str) -> None:
        x = g.tensor(rank=(1, 4))
        g.op(op, x, axis=g.signed(g.axis(x.rank), x.rank))

Every node is run at once at three reference sizes, so `x.dims`, `x.dtype` and `x.samples` are real.
If a node fails there, the whole step is taken back. A generator therefore has to be right only
most of the time; `--list` shows how often each is. The finished graph is also run at other sizes,
where it may fail. Input contents must be valid at any size, since a run that fails counts against
a report that says `complete`.
"""
