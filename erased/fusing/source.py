"""Finds a function's source, and trusts it only if it compiles to the function's own bytecode."""

import __future__

import ast
import contextlib
import dis
import functools
import inspect
import itertools
import linecache
import threading
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias

Definition: TypeAlias = ast.FunctionDef | ast.Lambda
Excerpt: TypeAlias = tuple[int, str]  # the first line's number, and the text from there

_FUTURE_FLAGS = __future__.annotations.compiler_flag
_LOAD_METHOD = dis.opmap["LOAD_METHOD" if "PRECALL" in dis.opmap else "LOAD_ATTR"]
_METHOD_BIT = 0 if "PRECALL" in dis.opmap else 1  # from Python 3.12 on, it is a kind of LOAD_ATTR
_PYTESTS_IMPORTS = ("@pytest_ar", "@py_builtins")
# Source that arrived in pickles, keyed by function name and first line, as the file name may be
# lost.
_carried: dict[tuple[str, int], dict[str, None]] = {}
_PARSING = threading.RLock()  # Python 3.11 counts the depth of all threads' trees in one place


class Source(NamedTuple):
    """A function's syntax tree, and its module's imported names, which affect its bytecode."""

    definition: Definition
    imported: frozenset[str]


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object, and all those inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def scopes_of(code: CodeType) -> list[tuple[str, bool]]:
    """Return each scope around a function, outermost first, and whether it is a class."""
    path = code.co_qualname.split(".")
    return [
        (name, not (name.startswith("<") or after == "<locals>"))
        for name, after in itertools.pairwise(path)
        if name != "<locals>"
    ]


def compile_like(code: CodeType, source: Source) -> CodeType:
    """Compile a definition in scopes like those that `code` was compiled in."""
    scopes = scopes_of(code)
    free = [x for x in code.co_freevars if x != "__class__" or not any(y for _, y in scopes)]
    functions = [depth for depth, (_, is_class) in enumerate(scopes) if not is_class]
    lines = ["import __future__"]
    for depth, (name, is_class) in enumerate(scopes):
        name = name if name.isidentifier() else "_"
        lines.append(" " * depth + (f"class {name}:" if is_class else f"def {name}():"))
        if free and [depth] == functions[-1:]:
            lines.append(" " * (depth + 1) + " = ".join([*free, "None"]))
    module = _parse("\n".join([*lines, " " * len(scopes) + "0"]))
    body, place = module.body, {"lineno": 1, "col_offset": 0}
    aliases = [ast.alias(name, **place) for name in source.imported]  # type: ignore[arg-type]
    body[0].names += aliases  # type: ignore[attr-defined]
    for _ in scopes:
        body = body[-1].body  # type: ignore[attr-defined]
    node = source.definition
    body[-1] = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    found: CodeType = compile(module, code.co_filename, "exec", code.co_flags & _FUTURE_FLAGS, True)
    for _ in range(len(scopes) + 1 + bool(getattr(node, "type_params", ()))):
        found = [x for x in found.co_consts if isinstance(x, CodeType)][-1]
    # A function that was declared global has no scopes in its name, but is nested all the same.
    flags = found.co_flags | code.co_flags & inspect.CO_NESTED
    return found.replace(co_qualname=code.co_qualname, co_flags=flags)


def _imported(code: CodeType, definition: Definition) -> frozenset[str]:
    """Infer which names the function's module imported, from how calls were compiled.

    `np.f(x)` compiles to a method call, unless `np` was imported in the same compilation unit.
    """
    method_ends = {
        (end_line, end_column)
        for each in nested_code(code)
        for opcode, argument, (_, end_line, _, end_column) in zip(
            each.co_code[::2], each.co_code[1::2], each.co_positions(), strict=False
        )
        if opcode == _LOAD_METHOD and argument & _METHOD_BIT == _METHOD_BIT
    }
    is_method: dict[str, bool] = {}
    pending: list[object] = [definition]
    while pending:  # `ast.walk` takes three times as long
        node = pending.pop()
        if type(node) is list:
            pending += node
        elif isinstance(node, ast.AST) and type(node) not in (ast.Name, ast.Constant):
            pending += [getattr(node, field, None) for field in node._fields]
            match node:
                case ast.Call(func=ast.Attribute(value=ast.Name(id=name)) as called):
                    end = called.end_lineno, called.end_col_offset
                    is_pytests = name[0] == "@"  # pytest's nodes have no locations of their own
                    is_method[name] = is_method.get(name) or end in method_ends or is_pytests
    return frozenset(
        [name for name, found in is_method.items() if not found or name in _PYTESTS_IMPORTS]
    )


def _lines_of(function: FunctionType) -> list[str]:
    code = function.__code__
    typed = getattr(linecache, "_getlines_from_code", None)  # at the prompt, from Python 3.13 on
    return (typed and typed(code)) or linecache.getlines(code.co_filename, function.__globals__)


def _parse(text: str) -> ast.Module:
    with _PARSING:
        return ast.parse(text)


_parsed = functools.lru_cache(8)(_parse)


def _own_block(code: CodeType, lines: list[str]) -> str:
    """Return the text of just this `def`, at its original lines and columns, since a large file is
    slow to parse.
    """
    start = code.co_firstlineno - 1
    end = max([line or 0 for each in nested_code(code) for _, _, line in each.co_lines()])
    indent = len(lines[start]) - len(lines[start].lstrip())
    while end < len(lines) and lines[end][: indent + 1].strip()[:1] in ("", "#", *")]}"):
        end += 1
    head = "\n" * (start - 1) + "if 1:\n" if indent else "\n" * start
    return head + "".join(lines[start:end])


def _texts(function: FunctionType) -> Iterator[str]:
    """Yield texts that may hold a function's definition, the quickest to parse first."""
    code = function.__code__
    yield from list(_carried.get((code.co_name, code.co_firstlineno), ()))
    for _ in range(2):
        lines = _lines_of(function)
        if code.co_firstlineno <= len(lines):
            if code.co_name != "<lambda>":
                yield _own_block(code, lines)
            yield "".join(lines)
        linecache.checkcache(code.co_filename)  # its module may have been edited and reloaded


def _first_line(node: ast.AST) -> int:
    nodes: list[Any] = [node, *getattr(node, "decorator_list", ())]
    first: int = min([x.lineno for x in nodes])
    return first


def _definitions(node: ast.AST, code: CodeType) -> Iterator[Definition]:
    line = code.co_firstlineno
    for child in ast.iter_child_nodes(node):
        if not hasattr(child, "lineno"):
            yield from _definitions(child, code)
        elif _first_line(child) <= line <= child.end_lineno:  # type: ignore[attr-defined]
            if isinstance(child, Definition) and _first_line(child) == line:
                yield child
            yield from _definitions(child, code)


def _found(function: FunctionType) -> tuple[Source, str] | None:
    code = function.__code__
    # pytest rewrites the `assert` statements of a test module, and leaves its rewriter there.
    pytest = code.co_name != "<lambda>" and function.__globals__.get("@pytest_ar")
    for text in _texts(function):
        try:
            tree = _parse(text) if pytest else _parsed(text)
            definitions = list(_definitions(tree, code))
            if pytest:
                pytest.rewrite_asserts(tree, text.encode(), code.co_filename)
            for definition in definitions:
                source = Source(definition, _imported(code, definition))
                if compile_like(code, source) == code:
                    return source, text
        except (SyntaxError, ValueError, IndexError):
            continue
    return None


def source_of(function: FunctionType) -> Source | None:
    """Return the source that a function was compiled from, or None if that cannot be found."""
    found = _found(function)
    return found and found[0]


def has_source(function: FunctionType) -> bool:
    """Return whether the source that a function was compiled from can be found."""
    return _found(function) is not None


def excerpt_of(function: FunctionType) -> Excerpt | None:
    """Return the statement that defines a function, for its pickle to carry."""
    found, line = _found(function), function.__code__.co_firstlineno
    for statement in _parsed(found[1]).body if found else ():
        if found and line <= statement.end_lineno:  # type: ignore[operator]
            first = _first_line(statement)
            lines = found[1].split("\n")[first - 1 : statement.end_lineno]
            return first, "\n".join(lines)
    return None


def carry(excerpts: list[Excerpt]) -> None:
    """Register the excerpts from a pickle. Like any source, they are checked before use."""
    for text in ["\n" * (line - 1) + text for line, text in excerpts]:
        with contextlib.suppress(SyntaxError):  # it may be from a later Python
            for node in [x for x in ast.walk(_parsed(text)) if isinstance(x, Definition)]:
                key = getattr(node, "name", "<lambda>"), _first_line(node)
                _carried.setdefault(key, {})[text] = None
