"""JAX's arrays keep what JAX knows about them, and its symbolic sizes stay symbolic."""

import os

import dimwise
import numpy as np
import pytest
from dimwise import contract, einsum, match, pack, rearrange, reduce, repeat, unpack

os.environ["JAX_NUM_CPU_DEVICES"] = "2"
jax = pytest.importorskip("jax", reason="JAX is not installed")
jnp = jax.numpy


def test_results_are_not_committed_to_a_device():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ["all"])
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("all"))
    sharded, x = jax.device_put(jnp.ones(6), sharding), jnp.ones((2, 3))
    for y in (rearrange(x, "a b -> (b a)"), reduce(x, "a b ->", "max"), pack([x], "*")[0]):
        assert (sharded + y).tolist() == [2] * 6


def test_numpy_operands_keys_and_weak_types():
    x = jnp.ones((2, 3))
    assert einsum(x, np.ones(3), "a b, b -> a").tolist() == [3, 3]
    assert isinstance(pack([np.ones(2), x], "a *")[0], jax.Array)
    keys = jax.random.split(jax.random.key(0), 6)
    assert (rearrange(keys, "(a b) -> b a", a=2)[0, 1] == keys[3]).all()
    assert repeat(jnp.asarray(1.0), "-> n", n=2).weak_type
    assert isinstance(dimwise.asnumpy(x), np.ndarray)


def test_an_export_serves_other_sizes():
    @contract("x: float32 b (h 2) w -> b _")
    def function(x):
        sizes = match("b (h p) w", x, p=2)
        patches = rearrange(x, "b (h p) w -> b (h w) p", h=sizes["h"])
        whole, shapes = pack([patches, repeat(x[:, 0, 0], "b -> b n 2", n=sizes["w"])], "b * p")
        first, second = unpack(whole, shapes, "b * p")
        return einsum(first, reduce(second, "b n p -> b p", "sum"), "b n p, b p -> b n")

    shape = jax.export.symbolic_shape("b, 2*h, w")
    exported = jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(shape, jnp.float32))
    for sizes in [(1, 4, 3), (3, 2, 5)]:
        x = np.random.default_rng(0).random(sizes, np.float32)
        np.testing.assert_allclose(exported.call(x), function(x), rtol=1e-5)
