"""Where a function's source is found, and what happens where it is not."""

import doctest
import importlib
import pickle
import subprocess
import sys
import textwrap
import warnings

import numpy as np
import pytest
from comparing import SIZE, assert_like_plain
from support import run_python

import erased as er
from erased._kernels.fusing.ledger import ops_put_off

X = np.arange(float(SIZE))
BODY = "def double(x):\n    return np.partition(x * 2 + 1, 1)\n"


def is_fused(function):
    before = ops_put_off()
    with warnings.catch_warnings(action="error", category=er.FuseWarning):
        np.testing.assert_array_equal(er.fuse(function)(X), function(X))
    return ops_put_off() > before


@pytest.fixture
def module_of(tmp_path, monkeypatch):
    def load(name, text):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(text), "utf-8")
        monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        monkeypatch.setitem(sys.modules, name, importlib.import_module(name))
        return sys.modules[name]

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return load


def test_functions_of_every_form(module_of):
    module = module_of(
        "forms",
        '''
        from __future__ import annotations
        import functools
        import numpy as np

        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **named):
                return function(*args, **named)
            return wrapper

        @logged
        @logged
        def decorated(
            x: Unknown,
        ) -> Unknown:
            text = """
        at the margin
            """
        # a comment at the margin
            return np.add(
                x, len(text)
        )

        pair = [lambda x: x + 1, lambda x: x * 3]
        def é(x): ü = "ü"; return x * len(ü)
        if True:
            class Outer:
                class Inner:
                    __scale = 3
                    def __call__(self, x):
                        return (lambda: x * self.__scale)()
        def make(n):
            return [lambda x, k=k: x * n + k for k in range(2)][1]
        def rebinds():
            global late
            def late(x):
                return x - 1
        rebinds()
        ''',
    )
    functions = module.decorated, *module.pair, module.é, module.Outer.Inner(), module.make(2)
    assert [is_fused(function) for function in (*functions, module.late)] == [True] * 7


def test_a_test_function_keeps_pytests_messages():
    def function(x):
        assert len(x) and (x + 1).max() == 3, "why"

    with pytest.raises(AssertionError) as plain:
        function(X)
    before = ops_put_off()
    with pytest.raises(AssertionError) as fused:
        er.fuse(function)(X)
    assert str(fused.value).splitlines()[:2] == str(plain.value).splitlines()[:2]
    assert ops_put_off() > before


def test_a_doctest():
    text = """
    >>> def double(x):
    ...     return np.partition(x * 2 + 1, 1)
    >>> is_fused(double), is_fused(lambda x: x - 1)
    (True, True)
    """
    test = doctest.DocTestParser().get_doctest(text, dict(globals()), "example", None, 0)
    assert doctest.DocTestRunner().run(test)[:2] == (0, 2)


def test_a_script_and_its_pickle(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import pickle, sys, numpy as np, erased as er\n{BODY}"
        "print(er.fuse(double).explain(np.ones(9000)).count('Segment'))\n"
        "assert b'x * 2 + 1' in pickle.dumps(er.fuse(double))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "1"


def test_a_module_of_the_users_with_a_standard_name(module_of):
    wave = module_of("wave", "def total():\n    return (x * 2).sum()")

    def function(x):
        wave.x = x
        x += 1
        return wave.total()

    assert assert_like_plain(function)


def test_source_that_has_been_edited_is_not_trusted(module_of):
    old = module_of("edited", f"import numpy as np\n{BODY}").double
    new = module_of("edited", f"import numpy as np\n{BODY.replace('* 2', '* 30')}").double
    assert is_fused(new)
    with pytest.warns(er.FuseWarning):
        assert er.fuse(old)(X)[1] == 3


def test_no_source_is_said_once_and_only_of_the_decorated_function():
    exec(BODY, names := {"np": np})
    fused = er.fuse(names["double"])
    with pytest.warns(er.FuseWarning, match="source of double.*strict=True") as caught:
        assert fused(X)[1] == fused(X)[1] == 3
    assert [x.filename for x in caught] == [__file__]
    assert is_fused(lambda x: names["double"](x + 1))
    assert pickle.loads(pickle.dumps(er.FuseWarning("why"))).args == ("why",)


@pytest.mark.parametrize(("mode", "ops"), [("off", "0"), ("check", "2"), ("", "0")])
@pytest.mark.thorough
def test_the_environment_variable(mode, ops):
    code = """
    from support import lambda_of
    from erased._kernels.fusing.ledger import ops_put_off
    er.fuse(lambda_of("x", "(id(x), x * 2 + 1)"))(np.ones(3))
    print(ops_put_off())
    """
    assert run_python(code, ERASED_FUSE=mode) == ops


def test_a_debugger_sees_the_plain_function():
    def function(x):
        y = x + 1
        return y * 2

    def look(frame, event, _):
        if frame.f_code is function.__code__ and "y" in frame.f_locals:
            seen.append(frame.f_locals["y"][1])
        return look

    seen, fused, before = [], er.fuse(function), sys.gettrace()
    sys.settrace(look)
    try:
        fused(X)
    finally:
        sys.settrace(before)
    assert seen == [2, 2]
