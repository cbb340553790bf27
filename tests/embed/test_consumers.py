"""Each way in, through a real consumer. These need the heavy dependency group."""

import os
import subprocess
import sys
import sysconfig
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import cotengra
import dask.array as da
import jax
import jax.numpy as jnp
import numba
import numpy as np
import opt_einsum
import pytest
import scipy.special
import torch
from support import assert_same, run_python
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

import erased as er
from erased._kernels.python.cache import PLANS

ROOT = Path(__file__).parents[2]
HEADERS = [f"-I{er.get_include()}", f"-I{sysconfig.get_path('include')}"]


def output(*command, **environment):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_header_is_plain_c99():
    assert not output(
        "cc",
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Werror",
        "-fsyntax-only",
        "-xc",
        f"{er.get_include()}/erased.h",
    )


def embedding(source, folder, *flags):
    """The output of a C program that embeds Python."""
    config = sysconfig.get_config_var
    folders = [f"-L{config('LIBDIR')}", f"-L{config('LIBPL')}", f"-Wl,-rpath,{config('LIBDIR')}"]
    libraries = "-lpython" + " ".join(
        map(config, ["LDVERSION", "LIBS", "SYSLIBS", "LINKFORSHARED"])
    )
    linking = [*folders, *libraries.split(), "-pthread", "-o", folder / "host"]
    output("cc", "-O2", "-Wall", "-Werror", *flags, ROOT / source, *HEADERS, *linking)
    # Python finds its environment on the path.
    return output(folder / "host", PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def test_a_c_program(tmp_path):
    assert "every thread got its own answer" in embedding("examples/embed/host.c", tmp_path)


def test_a_c_program_on_the_first_releases_header(tmp_path):
    old = f"-I{ROOT}/tests/embed/headers/1.0"
    macros = output("cc", "-E", "-dM", old, *HEADERS, ROOT / "examples/embed/host.c")
    assert "ERASED_API_MINOR 0" in macros
    assert "every thread got its own answer" in embedding("examples/embed/host.c", tmp_path, old)


def test_a_host_that_lends_openmp(tmp_path):
    assert "all rows sum to 1" in embedding("examples/embed/openmp.c", tmp_path, "-fopenmp")


def test_a_cython_module(tmp_path):
    source = tmp_path / "iterate.c"
    output(
        sys.executable,
        "-m",
        "cython",
        "-I",
        Path(er.__file__).parents[1],
        ROOT / "examples/embed/iterate.pyx",
        "-o",
        source,
    )
    output("cc", "-shared", "-fPIC", source, *HEADERS, "-o", tmp_path / "iterate.so")
    code = """
    from iterate import iterate
    x = np.ones(3)
    plan = er.FusedPlan([("add", 0, 0)], x, inplace=True)
    iterate(plan, x, 10)
    try:
        iterate(plan, x[:2], 1)
    except ValueError as error:
        print(x, error)
    """
    assert run_python(code, PYTHONPATH=str(tmp_path)).startswith(
        "[1024. 1024. 1024.] output 0 needs the planned shape"
    )


@pytest.mark.parametrize(
    "script", ["embed/from_numba.py", "torch_executor.py", "cluster.py", "edges.py"]
)
def test_examples(script):
    assert "matches NumPy's" in output(sys.executable, ROOT / "examples" / script)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int16, torch.complex64])
def test_torch_tensors_with_no_copy(dtype):
    x, dest = torch.arange(6).reshape(2, 3).to(dtype), torch.zeros(3, 2, dtype=dtype)
    assert er.CopyPlan(x.T, out=dest).execute(dest, x.T) is dest and torch.equal(dest, x.T)
    assert er.ops.add(x, x, out=x) is x and torch.equal(x, 2 * dest.T)
    er.fuse(lambda x: -x, inplace=True)(x)
    assert torch.equal(x, -2 * dest.T)


def test_tensors_that_would_be_misread():
    z = torch.tensor([1 + 2j])
    for tensor, cause in [
        (z.conj(), "resolve_conj"),
        (z.conj().imag, "resolve_neg"),
        (torch.ones(1, requires_grad=True), "detach"),
        (torch.ones(1, device="meta"), "CPU"),
    ]:
        with pytest.raises(er.DTypeError, match=cause):
            er.ops.copy(tensor)


def tensors_with_no_storage():
    x = torch.ones(10**6, requires_grad=True)
    (zeros,) = torch.autograd.grad(torch.sgn(x).sum(), x)
    with FakeTensorMode():
        fake = torch.ones(4)
    freed, shrunk = torch.ones(4), torch.ones(4)
    tail = freed[1:]
    freed.untyped_storage().resize_(0), shrunk.untyped_storage().resize_(4)
    wrapper = TwoTensor(torch.ones(4), torch.ones(4))
    return [zeros, zeros[1:], zeros[-4:], fake, wrapper, wrapper[1:], freed, tail, shrunk]


def test_tensors_whose_values_are_not_at_their_address():
    for tensor in tensors_with_no_storage():
        for use in [
            er.ops.reduce_max,
            er.fuse(lambda x: x + 1, strict=True),
            lambda x: er.ops.add([x], 1),
            lambda x: er.ops.copy(np.ones(x.shape, "f4"), out=x),
        ]:
            with pytest.raises(er.DTypeError, match=r"storage|own memory"):
                use(tensor)
    for unreadable in (torch.eye(2).to_sparse(), torch.ones(1).to(torch.float8_e5m2)):
        with pytest.raises(er.DTypeError):
            er.ops.copy(unreadable)
    with pytest.raises(er.DTypeError):
        torch.vmap(er.ops.copy)(torch.ones(2, 2))
    assert er.ops.copy(torch.ones(0, 2)).shape == (0, 2)


def test_a_parameter_under_no_grad():
    weights = torch.nn.Parameter(torch.ones(2))
    loss = (weights * weights).sum()
    with torch.no_grad():
        assert er.ops.add(weights, 1, out=weights) is weights
        assert er.fuse(lambda w: w * 2, inplace=True)(weights).tolist() == [4, 4]
    assert weights.tolist() == [4, 4]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "bfloat16", "complex64"])
def test_torch_dtypes(name):
    tensor = torch.zeros(2, 3, dtype=getattr(torch, name))
    assert er.Layout(tensor.dtype, tensor.shape, tensor.stride()) == er.Layout.of(tensor)
    assert er.ops.convert([1], tensor.dtype).dtype.name == name
    with pytest.raises(er.DTypeError):
        er.Layout(torch.qint8, 1)


def test_jax_values_that_have_no_memory():
    deleted = jnp.ones(2)
    deleted.delete()
    for use in (er.ops.copy, er.CopyPlan, er.fuse(abs, strict=True), lambda x: er.ops.copy([x])):
        for attempt in (jax.jit(use), jax.grad(use), lambda _, use=use: use(deleted)):
            with pytest.raises(er.DTypeError):
                attempt(jnp.ones(2))


def test_other_libraries_ufuncs():
    @numba.vectorize(["f8(f8, f8)"])
    def divide(a, b):
        return a - b

    with pytest.raises(er.ProgramError, match="divide"):
        er.fuse(lambda x: divide(x, x), strict=True)(np.ones(2))
    assert not er.fuse(lambda x: divide(x, x))(np.ones(2)).any()
    with pytest.raises(er.UnsupportedOpError, match="complex128"):
        er.fuse(scipy.special.erf, strict=True)(np.array([1 + 1j]))
    assert er.fuse(scipy.special.erf)(np.array([1 + 1j])) == scipy.special.erf(1 + 1j)
    for name in ("erf", "expit", "expm1", "log1p", "round"):
        for dtype in ("?", "i1", "i8", "f2", "f4", "f8"):
            function, x = getattr(scipy.special, name), np.array([0, 1.5, 3]).astype(dtype)
            tolerance = 4 * np.finfo(function(x).dtype).eps
            np.testing.assert_allclose(er.fuse(function)(x), function(x), tolerance, strict=True)


def test_dask_blocks_of_any_strides():
    data = np.arange(24.0).reshape(4, 6)
    blocks, program = da.from_array(data, chunks=(2, 3))[:, ::-1].T, er.trace(np.negative, data)
    plan = program.compile(er.Layout("f8", (3, 2)))
    for function in (er.fuse(np.negative), program.run, lambda x: plan(er.ops.copy(x))):
        assert_same(blocks.map_blocks(function, meta=data[:0]).compute(), -data[:, ::-1].T)
    with pytest.raises(er.LayoutError):
        blocks.map_blocks(plan, meta=data[:0]).compute()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_arrays_are_inputs_only(dtype):
    x = jnp.arange(4, dtype=dtype)
    assert er.ops.reduce_sum(x) == 6 and er.ops.copy(x).dtype == dtype
    with pytest.raises(er.LayoutError, match="writable"):
        er.ops.negate(np.ones(4, dtype), out=x)


def test_shared_memory():
    memory, x = SharedMemory(create=True, size=32), np.arange(4.0)
    try:
        er.CopyPlan(x).execute_uninit(er.Uninit(memory.buf, er.Layout.of(x)), x)
        with memory.buf.cast("d") as doubles:
            assert er.ops.add(doubles, 1, out=doubles).tolist() == [1, 2, 3, 4]
    finally:
        memory.close()
        memory.unlink()


@pytest.mark.parametrize("contract", [opt_einsum.contract, cotengra.einsum])
@pytest.mark.parametrize("hyperedges", [0, 3])
def test_path_finders_contract_on_erased(contract, hyperedges):
    inputs, output, shapes, _ = cotengra.utils.rand_equation(
        40, 3, n_out=2, n_hyper_in=hyperedges, d_max=3, seed=0
    )
    subscripts = f"{','.join(map(''.join, inputs))}->{''.join(output)}"
    xs = [np.random.default_rng(n).random(shape) for n, shape in enumerate(shapes)]
    planned = len(PLANS)
    got = contract(subscripts, *xs, backend="erased.ops", optimize="greedy")
    assert len(PLANS) != planned
    np.testing.assert_allclose(got, contract(subscripts, *xs, optimize="greedy"), 1e-12)
