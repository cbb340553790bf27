"""Each way in, through a real consumer. These need the heavy dependency group."""

import os
import subprocess
import sys
import sysconfig
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support import run_python

import erased as er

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


def test_a_c_program(tmp_path):
    config = sysconfig.get_config_var
    folders = [f"-L{config('LIBDIR')}", f"-L{config('LIBPL')}", f"-Wl,-rpath,{config('LIBDIR')}"]
    libraries = "-lpython" + " ".join(
        map(config, ["LDVERSION", "LIBS", "SYSLIBS", "LINKFORSHARED"])
    )
    output(
        "cc",
        "-O2",
        "-Wall",
        "-Werror",
        ROOT / "examples/embed/host.c",
        *HEADERS,
        *folders,
        *libraries.split(),
        "-pthread",
        "-o",
        tmp_path / "host",
    )
    path = (
        f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # Python finds its environment there
    )
    assert "every thread got its own answer" in output(tmp_path / "host", PATH=path)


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


@pytest.mark.parametrize("script", ["embed/from_numba.py", "torch_executor.py", "cluster.py"])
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
