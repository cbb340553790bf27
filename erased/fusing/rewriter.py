"""Rewrites a function so that each step that could run other code goes through an entry point.

| Source | Twin |
|---|---|
| `a + b`, `a < b`, `-a` | `Operator(a, b)`, one for each place |
| `a.b`, `a[k]` | `attribute(a, "b")`, `item(a, k)` |
| `f(x)`, `a.f(x)` | `callee(f)(x)`, `method(a, "f")(x)` |
| `a[k] = v`, `a.b += v` | `place(a)[k] = v`, `place(a, Operator).b += v` |
| `if a`, `a or b`, `a < b < c` | `if is_true(a)`, `unlink(link(a) or b)`, `unlink(link(a) < link(b) < link(c))` |
| `a, b = v`, `*v`, `for x in v` | `a, b = items(v)`, `*items(v)`, `for x in loop(v)` |
| `with m` | `with manager(m)` |
| Any statement with no method here | `with paused(): ...`, around the original |

A loop is followed by its original, which takes the rest of its trips if it stops fusing. The twin
has no variable of its own, and its entry points are constants, so its frame looks like the
original's. A function that it defines is the original one, and gets its own twin when it is called.
"""

import __future__

import ast
import inspect
import operator
import sys
from collections.abc import Sequence
from types import CodeType
from typing import Any, TypeAlias, TypeVar

from erased._kernels.fusing import entries
from erased._kernels.fusing.iteration import IDLE
from erased._kernels.fusing.twins import MARK
from erased.fusing.source import Source, compile_like, nested_code, scopes_of

Node = TypeVar("Node", bound=ast.AST)
Pattern: TypeAlias = "tuple[Pattern, ...] | None"
Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitOr: "or",
    ast.BitXor: "xor", ast.BitAnd: "and", ast.MatMult: "matmul", ast.USub: "neg", ast.UAdd: "pos",
    ast.Invert: "invert", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt",
    ast.GtE: "ge", ast.In: "contains", ast.NotIn: "contains",
}  # fmt: skip
_IDENTITY = {ast.Is: operator.is_, ast.IsNot: operator.is_not}
# Expressions whose value is never a variable's, so that its reference count can be trusted.
_TEMPORARIES = (ast.BinOp, ast.UnaryOp, ast.Call, ast.Compare, ast.Subscript, ast.Attribute)
_LEAVES = (ast.Name, ast.Constant)
_LOAD, _STORE = ast.Load(), ast.Store()
_SETS = "it set a variable that other code can see"
_PLACEHOLDER = b"erased entry point "


class _Unknown(Exception):
    """Syntax that is not rewritten."""


def _at(origin: Any, node: Node) -> Node:
    """`ast.copy_location`, but quicker."""
    place: Any = node
    place.lineno, place.col_offset = origin.lineno, origin.col_offset
    place.end_lineno, place.end_col_offset = origin.end_lineno, origin.end_col_offset
    return node


def _with(origin: Node, **fields: Any) -> Node:
    node = type(origin).__new__(type(origin))
    vars(node).update(vars(origin), **fields)
    return node


def _has(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(x, kinds) for x in ast.walk(node))


def _temporaries(operands: Sequence[ast.expr]) -> int:
    if any(isinstance(x, ast.Starred) for x in operands):
        return 0
    return sum([isinstance(x, _TEMPORARIES) << n for n, x in enumerate(operands[:32])])


def _pattern(target: ast.expr) -> Pattern:
    if not isinstance(target, ast.Tuple | ast.List):
        return None
    parts = tuple([_pattern(x.value if isinstance(x, ast.Starred) else x) for x in target.elts])
    if not any(x is not None for x in parts):
        return ()
    if any(isinstance(x, ast.Starred) for x in target.elts):
        raise _Unknown
    return (*parts, None)  # the last is for an item too many


class _Rewriter:
    """Makes new nodes, and changes none. `constants` has what the placeholders stand for."""

    def __init__(self, code: CodeType) -> None:
        self.constants: list[Any] = []
        classes = [name.lstrip("_") for name, is_class in scopes_of(code) if is_class]
        self._class = classes[-1] if classes else ""
        self._cells = set(code.co_cellvars)
        self._locals = set(code.co_varnames) - self._cells - set(code.co_names)
        self._shared = set(code.co_freevars)  # variables that other functions can see by now
        self._is_generator = bool(code.co_flags & inspect.CO_GENERATOR)
        self._defers_annotations = bool(code.co_flags & __future__.annotations.compiler_flag)

    def _constant(self, value: Any, at: ast.AST) -> ast.expr:
        """Any object. Calling a literal would draw a warning, so it is inside an expression that
        the compiler folds after that check."""
        self.constants.append(value)
        marker = _at(at, ast.Constant(_PLACEHOLDER + b"%d" % (len(self.constants) - 1)))
        if sys.version_info < (3, 14):
            return _at(at, ast.IfExp(marker, marker, marker))
        # A branch would keep it from borrowing references to locals, as it does in the original.
        single = _at(at, ast.Tuple([marker], _LOAD))
        return _at(at, ast.Subscript(single, _at(at, ast.Constant(0)), _LOAD))

    def _call(self, function: Any, at: ast.AST, *args: Any) -> ast.expr:
        values = [
            x if isinstance(x, ast.expr)
            else self._constant(x, at) if isinstance(x, entries.Operator)
            else _at(at, ast.Constant(x))
            for x in args
        ]  # fmt: skip
        return _at(at, ast.Call(self._constant(function, at), values, []))

    def _operator(self, op: ast.AST, *operands: ast.expr, in_place: bool = False) -> Any:
        kind = type(op)
        name = f"__{'i' * in_place}{_OPERATORS.get(kind)}__"
        is_local = in_place and bool(operands) and self._is_local(*operands)
        return entries.Operator(
            _IDENTITY.get(kind) or getattr(operator, name), _temporaries(operands), is_local,
            kind in (ast.In, ast.NotIn), kind is ast.NotIn,
        )  # fmt: skip

    def _mangled(self, name: str) -> str:
        is_private = self._class and name.startswith("__") and not name.endswith("__")
        return f"_{self._class}{name}" if is_private else name

    def _is_local(self, node: ast.expr, *later: ast.AST) -> bool:
        """Whether it is a plain local, which will have the same value after the `later` nodes."""
        is_local = isinstance(node, ast.Name) and self._mangled(node.id) in self._locals
        return is_local and not (any(_has(x, ast.NamedExpr) for x in later if type(x) not in _LEAVES))

    def _is_shared(self, name: str | None) -> bool:
        return name is not None and self._mangled(name) in self._shared

    def _share_captured(self, node: ast.AST) -> None:
        """Note the variables that the functions defined in `node` can read."""
        for inner in ast.walk(node) if self._cells else ():
            if isinstance(inner, ast.FunctionDef | ast.Lambda | ast.ClassDef):
                names = {self._mangled(x.id) for x in ast.walk(inner) if isinstance(x, ast.Name)}
                self._shared |= names & self._cells

    # Expressions

    def value(self, node: Any) -> Any:
        """Rewrite an expression, or None."""
        if node is None or type(node) in _LEAVES:
            return node
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise _Unknown
        return method(node)

    def _values(self, nodes: Sequence[Any]) -> list[Any]:
        return [self.value(x) for x in nodes]

    def _test(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.BoolOp():
                return _with(node, values=[self._test(x) for x in node.values])
            case ast.UnaryOp(op=ast.Not()):
                return _with(node, operand=self._test(node.operand))
            case ast.Constant() | ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
                return self.value(node)  # type: ignore[no-any-return]
        return self._call(entries.is_true, node, self.value(node))

    def _atom(self, node: Any) -> Any:
        if node is None or isinstance(node, ast.Constant):
            return node
        return self._call(entries.atom, node, self.value(node))

    def _BinOp(self, node: ast.BinOp) -> ast.expr:
        operands = node.left, node.right
        if all(isinstance(x, ast.Constant) for x in operands):
            return node
        return self._call(self._operator(node.op, *operands), node, *self._values(operands))

    def _UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return self._test(node)
        if isinstance(node.operand, ast.Constant):
            return node
        return self._call(self._operator(node.op, node.operand), node, self.value(node.operand))

    def _BoolOp(self, node: ast.BoolOp) -> ast.expr:
        *tested, last = self._values(node.values)
        links = [self._call(entries.link, x, x, None) for x in tested]
        return self._call(entries.unlink, node, _with(node, values=[*links, last]))

    def _Compare(self, node: ast.Compare) -> ast.expr:
        operands = [node.left, *node.comparators]
        match node:
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant()]):
                return _with(node, left=self.value(node.left))
            case ast.Compare(ops=[op]):
                return self._call(self._operator(op, *operands), node, *self._values(operands))
        following = [*map(self._operator, node.ops), None]
        first, *others = (
            self._call(entries.link, x, self.value(x), op)
            for x, op in zip(operands, following, strict=True)
        )
        chain = _at(node, ast.Compare(first, [ast.Lt()] * len(others), others))
        return self._call(entries.unlink, node, chain)

    def _IfExp(self, node: ast.IfExp) -> ast.expr:
        return _with(
            node, test=self._test(node.test), body=self.value(node.body),
            orelse=self.value(node.orelse),
        )  # fmt: skip

    def _Attribute(self, node: ast.Attribute) -> ast.expr:
        at = _last_line(node, node)
        return self._call(entries.attribute, at, self.value(node.value), self._mangled(node.attr))

    def _Subscript(self, node: ast.Subscript) -> ast.expr:
        return self._call(entries.item, node, self.value(node.value), self.value(node.slice))

    def _Slice(self, node: ast.Slice) -> ast.expr:
        lower, upper, step = self._values([node.lower, node.upper, node.step])
        return _with(node, lower=lower, upper=upper, step=step)

    def _Call(self, node: ast.Call) -> ast.expr:
        if isinstance(called := node.func, ast.Attribute):
            holder, node = called.value, _last_line(node, called)
            function = self._call(
                entries.method, _last_line(called, called), self.value(holder),
                self._mangled(called.attr), _temporaries([holder, *node.args]),
                self._is_local(holder, *node.args, *node.keywords),
            )  # fmt: skip
        else:
            function = self._call(entries.callee, node, self.value(called), _temporaries(node.args))
        match node:
            case ast.Call(func=ast.Name() as name, args=[ast.GeneratorExp() as items], keywords=[]) if (
                name.id in entries.CONSUMER_NAMES and not _has(items, ast.NamedExpr)
            ):
                args = [self._continued(name, items)]
            case _:
                args = self._values(node.args)
        keywords = [
            _with(x, value=self.value(x.value) if x.arg else self._mapping(x.value))
            for x in node.keywords
        ]
        return _with(node, func=function, args=args, keywords=keywords)

    def _continued(self, consumer: ast.Name, node: ast.GeneratorExp) -> ast.expr:
        """In `sum(x for ...)` nothing sees the generator, so its original can take over from it."""
        twin = self._GeneratorExp(node, self._call(entries.is_consumer, node, consumer))
        nothing = ast.arguments([], [], None, [], [], None, [])
        rest = _at(node, ast.Lambda(nothing, self._rest_of(node)))
        return self._call(entries.continued, node, consumer, twin, rest)

    def _rest_of(self, node: Comprehension) -> Comprehension:
        first, *others = node.generators
        return _with(node, generators=[_with(first, iter=self._call(entries.rest, node)), *others])

    def _mapping(self, node: ast.expr) -> ast.expr:
        return self._call(entries.mapping, node, self.value(node))

    def _Starred(self, node: ast.Starred) -> ast.expr:
        return _with(node, value=self._call(entries.items, node, self.value(node.value), None))

    def _Tuple(self, node: ast.Tuple | ast.List) -> ast.expr:
        return _with(node, elts=self._values(node.elts))

    _List = _Tuple

    def _Set(self, node: ast.Set) -> ast.expr:
        if any(isinstance(x, ast.Starred) for x in node.elts):
            raise _Unknown
        return _with(node, elts=list(map(self._atom, node.elts)))

    def _Dict(self, node: ast.Dict) -> ast.expr:
        pairs = zip(node.keys, node.values, strict=True)
        values = [self.value(x) if key else self._mapping(x) for key, x in pairs]
        return _with(node, keys=list(map(self._atom, node.keys)), values=values)

    def _JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return _with(node, values=self._values(node.values))

    def _FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        return _with(node, value=self._atom(node.value), format_spec=self.value(node.format_spec))

    def _NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return _with(node, value=self._stored(node.value, [node.target]))

    def _Yield(self, node: ast.Yield) -> ast.expr:
        return _with(node, value=self.value(node.value))

    def _Lambda(self, node: ast.Lambda) -> ast.expr:
        self._share_captured(node)
        return _with(node, args=self._defaults(node.args))

    def _defaults(self, args: ast.arguments) -> ast.arguments:
        return _with(
            args, defaults=self._values(args.defaults), kw_defaults=self._values(args.kw_defaults)
        )

    def _loop(self, target: ast.expr, iterable: ast.expr, can_stop: Any) -> dict[str, Any]:
        pattern = _pattern(target)
        items = self._call(
            entries.loop, iterable, self.value(iterable), None if pattern is None else (pattern,),
            can_stop,
        )  # fmt: skip
        return {"target": self._target(target), "iter": items}

    def _GeneratorExp(self, node: Comprehension, can_stop: Any = False) -> ast.expr:
        if any(x.is_async for x in node.generators):
            raise _Unknown
        shared, self._shared = self._shared, set()  # its targets are its own
        loops = [
            _with(x, ifs=[], **self._loop(x.target, x.iter, False if n else can_stop))
            for n, x in enumerate(node.generators)
        ]
        self._shared |= shared
        for loop, original in zip(loops, node.generators, strict=True):
            loop.ifs = list(map(self._test, original.ifs))
        if isinstance(node, ast.DictComp):
            return _with(node, generators=loops, key=self._atom(node.key), value=self.value(node.value))
        element = self._atom if isinstance(node, ast.SetComp) else self.value
        return _with(node, generators=loops, elt=element(node.elt))

    def _ListComp(self, node: Comprehension) -> ast.expr:
        rest = self._rest_of(node)
        pair = _at(node, ast.Tuple([self._call(entries.paused, node, IDLE), rest], _LOAD))
        stopped = self._call(entries.has_stopped, node)
        otherwise = _at(node, ast.IfExp(stopped, pair, _at(node, ast.Constant(None))))
        return self._call(entries.joined, node, self._GeneratorExp(node, True), otherwise)

    _SetComp = _DictComp = _ListComp

    # Targets

    def _target(self, node: Any, op: Any = None, may_be_shared: bool = False, *later: ast.AST) -> Any:
        match node:
            case ast.Name(id=name) if may_be_shared or not self._is_shared(name):
                return node
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return _with(node, elts=[self._target(x, None, may_be_shared) for x in parts])
            case ast.Starred():
                return _with(node, value=self._target(node.value, None, may_be_shared))
            case ast.Attribute(value=holder) | ast.Subscript(value=holder):
                is_local = self._is_local(holder, node, *later)
                place = self._call(entries.place, holder, self.value(holder), is_local, op)
                key = {"slice": self.value(node.slice)} if isinstance(node, ast.Subscript) else {}
                return _with(node, value=place, **key)
        raise _Unknown

    def _stored(self, value: Any, targets: Sequence[ast.expr], rewritten: Any = None) -> ast.expr:
        """A value that is about to be assigned."""
        value = rewritten or self.value(value)
        names = [x.id for y in targets for x in ast.walk(y) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store]
        patterns = [x for x in map(_pattern, targets) if x is not None]
        is_shared = any(map(self._is_shared, names))
        if patterns and (len(targets) > 1 or (is_shared and not isinstance(value, ast.Tuple))):
            raise _Unknown
        if patterns and (patterns[0] or not isinstance(value, ast.Tuple)):
            value = self._call(entries.items, value, value, patterns[0] or None)
        return self._call(entries.published, value, value, _SETS) if is_shared else value  # type: ignore[no-any-return]

    # Statements

    def block(self, nodes: Sequence[ast.stmt]) -> list[ast.stmt]:
        """Rewrite statements."""
        return [x for node in nodes for x in self._statement(node)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        try:
            method = getattr(self, f"_{type(node).__name__}", None)
            if method is None:
                raise _Unknown
            rewritten = method(node)
        except _Unknown:
            if self._is_generator and _has(node, ast.Yield, ast.YieldFrom):
                raise
            self._share_captured(node)
            return [self._paused(node, f"it has a statement that is not rewritten ({type(node).__name__})")]
        return rewritten if isinstance(rewritten, list) else [rewritten]

    def _paused(self, node: ast.stmt, reason: str) -> ast.stmt:
        return _at(node, ast.With([ast.withitem(self._call(entries.paused, node, reason))], [node]))

    def _Import(self, node: ast.Import | ast.ImportFrom) -> ast.stmt:
        names = tuple([x.name for x in node.names])
        if any(self._is_shared(x.asname or x.name.partition(".")[0]) for x in node.names):
            raise _Unknown
        if isinstance(node, ast.ImportFrom):
            context = self._call(entries.importing, node, node.module or "", node.level, names)
        elif len(names) == 1:
            context = self._call(entries.importing, node, names[0], 0, ())
        else:
            raise _Unknown
        return _at(node, ast.With([ast.withitem(context)], [node]))

    _ImportFrom = _Import

    def _Pass(self, node: ast.stmt) -> ast.stmt:
        return node

    _Break = _Continue = _Nonlocal = _Pass

    def _Global(self, node: ast.Global) -> ast.stmt:
        self._shared.update(map(self._mangled, node.names))
        return node

    def _Expr(self, node: ast.Expr | ast.Return) -> ast.stmt:
        return _with(node, value=self.value(node.value))

    _Return = _Expr

    def _dropping(self, node: ast.stmt) -> list[ast.stmt]:
        return [node, _at(node, ast.Expr(self._call(entries.dropped, node)))]

    def _Assign(self, node: ast.Assign) -> ast.stmt | list[ast.stmt]:
        value = self._stored(node.value, node.targets)
        result = _with(node, value=value, targets=[self._target(x, None, True) for x in node.targets])
        return self._dropping(result) if isinstance(value, ast.Constant) and value.value is None else result

    def _AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        """A function never evaluates the annotation."""
        if node.value is None:
            return node if node.simple else self._paused(node, "it annotated an attribute")
        value = self._stored(node.value, [node.target])
        return _with(node, value=value, target=self._target(node.target, None, True))

    def _AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if not isinstance(target := node.target, ast.Name):
            op = self._operator(node.op, in_place=True)
            return _with(node, target=self._target(target, op, False, node.value), op=ast.Add(), value=self.value(node.value))
        old = _with(target, ctx=_LOAD)
        op = self._operator(node.op, old, node.value, in_place=True)
        new = self._call(op, node, old, self.value(node.value))
        return _at(node, ast.Assign([target], self._stored(None, [target], new)))

    def _Delete(self, node: ast.Delete) -> list[ast.stmt]:
        return self._dropping(_with(node, targets=list(map(self._target, node.targets))))

    def _If(self, node: ast.If) -> ast.stmt:
        return _with(
            node, test=self._test(node.test), body=self.block(node.body),
            orelse=self.block(node.orelse),
        )  # fmt: skip

    def _can_stop(self, node: ast.For | ast.While) -> bool:
        self._share_captured(node)
        return not (node.orelse or (self._is_generator and _has(node, ast.Yield)))

    def _or_rest(self, rest: ast.stmt) -> list[ast.stmt]:
        stopped = self._call(entries.has_stopped, rest)
        return [_at(rest, ast.If(stopped, [self._paused(rest, IDLE)], []))]

    def _For(self, node: ast.For) -> ast.stmt:
        can_stop = self._can_stop(node)
        head, body = self._loop(node.target, node.iter, can_stop), self.block(node.body)
        rest = _with(node, iter=self._call(entries.rest, node))
        orelse = self._or_rest(rest) if can_stop else self.block(node.orelse)
        return _with(node, **head, body=body, orelse=orelse)

    def _While(self, node: ast.While) -> ast.stmt:
        can_stop, at = self._can_stop(node), node.test
        nothing = _at(at, ast.Tuple([], _STORE))
        if not can_stop:
            trip = _at(at, ast.Expr(self._call(entries.dropped, at)))
            body = [trip, *self.block(node.body)]
            return _with(node, test=self._test(at), body=body, orelse=self.block(node.orelse))
        leave = _at(at, ast.If(self._test(at), [_at(at, ast.Pass())], [_at(at, ast.Break())]))
        rest = _with(node, test=at)
        orelse = self._or_rest(rest)
        orelse[0].body.insert(0, _at(at, ast.Expr(self._call(entries.rest, at))))  # type: ignore[attr-defined]
        trips = self._call(entries.trips, at, True)
        return _at(node, ast.For(nothing, trips, [leave, *self.block(node.body)], orelse))

    def _With(self, node: ast.With) -> ast.stmt:
        items = []
        for item in node.items:
            if item.optional_vars and _pattern(item.optional_vars) is not None:
                raise _Unknown
            context = self._call(entries.manager, item.context_expr, self.value(item.context_expr))
            items.append(ast.withitem(context, item.optional_vars and self._target(item.optional_vars)))
        return _with(node, items=items, body=self.block(node.body))

    def _Try(self, node: ast.Try) -> ast.stmt:
        if any(self._is_shared(x.name) for x in node.handlers):
            raise _Unknown
        body = self.block(node.body)
        handlers = [_with(x, type=self.value(x.type), body=self.block(x.body)) for x in node.handlers]
        return _with(
            node, body=body, handlers=handlers, orelse=self.block(node.orelse),
            finalbody=self.block(node.finalbody),
        )  # fmt: skip

    def _Raise(self, node: ast.Raise) -> ast.stmt:
        return _with(node, exc=self._raised(node.exc), cause=self._raised(node.cause))

    def _raised(self, node: Any) -> Any:
        """Python calls it if it is a class."""
        return node and self._call(entries.published, node, self.value(node), "it raised")

    def _Assert(self, node: ast.Assert) -> ast.stmt:
        return _with(node, test=self._test(node.test), msg=self.value(node.msg))

    def _FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        args = node.args
        parameters = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
        annotations = [node.returns, *[x.annotation for x in parameters if x]]
        is_simple = self._defers_annotations or all(x is None or type(x) in _LEAVES for x in annotations)
        if not is_simple or self._is_shared(node.name) or getattr(node, "type_params", ()):
            raise _Unknown
        self._share_captured(node)
        decorators = [self._call(entries.callee, x, self.value(x), 0) for x in node.decorator_list]
        return _with(node, args=self._defaults(args), decorator_list=decorators)


def _last_line(node: Node, attribute: ast.Attribute) -> Node:
    """Python puts an attribute that spans lines, and a call of it, on the last of them."""
    if attribute.lineno == attribute.end_lineno:
        return node
    column = max((attribute.end_col_offset or 0) - len(attribute.attr), 0)
    return _with(node, lineno=attribute.end_lineno, col_offset=column)


def _linked(code: CodeType, constants: list[Any], originals: dict[CodeType, CodeType]) -> CodeType:
    """With the entry points, and the original code of nested functions, among its constants."""

    def linked(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return originals.get(constant) or _linked(constant, constants, originals)
        is_placeholder = type(constant) is bytes and constant.startswith(_PLACEHOLDER)
        return constants[int(constant[len(_PLACEHOLDER) :])] if is_placeholder else constant

    return code.replace(co_consts=(*map(linked, code.co_consts), MARK))


def rewritten(code: CodeType, source: Source) -> CodeType | None:
    """Return the code of a function's twin, or None if the function is of a kind that has none."""
    node = source.definition
    rewriter = _Rewriter(code)
    try:
        body = rewriter.value(node.body) if isinstance(node, ast.Lambda) else rewriter.block(node.body)
        twin = compile_like(code, source._replace(definition=_with(node, body=body)))
    except (_Unknown, SyntaxError, RecursionError):  # as for blocks that now nest too deep
        return None
    if twin.co_freevars != code.co_freevars:
        return None
    return _linked(twin, rewriter.constants, {x: x for x in nested_code(code)})
