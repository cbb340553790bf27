"""Rewrites expressions and targets. `rewriter.py` shows what each becomes."""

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
from erased.fusing.source import scopes_of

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
_IDENTITY: dict[type, Any] = {ast.Is: operator.is_, ast.IsNot: operator.is_not}
# Expressions whose value is never a variable's, so that its reference count can be trusted.
_TEMPORARIES = (ast.BinOp, ast.UnaryOp, ast.Call, ast.Compare, ast.Subscript, ast.Attribute)
# A generator expression that is passed to any other name is taken to be for foreign code.
_TAKE_TWINS = frozenset([*entries.CONSUMER_NAMES, "enumerate", "iter", "next", "zip"])
LEAVES = (ast.Name, ast.Constant)
LOAD, STORE = ast.Load(), ast.Store()
_SETS = "it set a variable that other code can see"
PLACEHOLDER = b"erased entry point "


class UnknownSyntax(Exception):
    """Syntax that is not rewritten."""


def placed(origin: Any, node: Node) -> Node:
    """Give `node` the location of `origin`, as `ast.copy_location` does but faster."""
    place: Any = node
    place.lineno, place.col_offset = origin.lineno, origin.col_offset
    place.end_lineno, place.end_col_offset = origin.end_lineno, origin.end_col_offset
    return node


def changed(origin: Node, **fields: Any) -> Node:
    """Return a copy of a node, with these fields."""
    node = type(origin).__new__(type(origin))
    vars(node).update(vars(origin), **fields)
    return node


def contains(node: ast.AST, *kinds: type) -> bool:
    """Return whether a tree has a node of one of these kinds."""
    return any(isinstance(x, kinds) for x in ast.walk(node))


def _is_captured(node: Comprehension) -> bool:
    """Return whether a lambda or a generator may keep a comprehension's variable. That cannot then
    stop fusing, since its original code would go on with another variable."""
    calls = [x for x in ast.walk(node) if isinstance(x, ast.Call) and x.args]
    used_up = [x.args[0] for x in calls if getattr(x.func, "id", 0) in entries.CONSUMER_NAMES]
    lazy = ast.Lambda, ast.GeneratorExp
    bodies = [x for x in ast.walk(node) if isinstance(x, lazy) and x not in (node, *used_up)]
    used, bound = (
        {x.id for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Name)}
        for trees in (bodies, [x.target for x in node.generators])
    )
    return bool(used & bound)


def _temporaries(operands: Sequence[ast.expr]) -> int:
    """Return a bit mask of the operands that are temporaries."""
    if any(isinstance(x, ast.Starred) for x in operands):
        return 0
    return sum([isinstance(x, _TEMPORARIES) << n for n, x in enumerate(operands[:32])])


def pattern_of(target: ast.expr) -> Pattern:
    """Return how a target unpacks: None if it does not, `()` if it is flat, and otherwise a pattern
    for each of its items.
    """
    if not isinstance(target, ast.Tuple | ast.List):
        return None
    parts = tuple([pattern_of(x.value if isinstance(x, ast.Starred) else x) for x in target.elts])
    if not any(x is not None for x in parts):
        return ()
    if any(isinstance(x, ast.Starred) for x in target.elts):
        raise UnknownSyntax
    return (*parts, None)  # the None is for the extra item that Python fetches to check the length


class ExpressionRewriter:
    """Rewrites expressions into new nodes, leaving the originals unchanged.

    `constants` holds the objects that the placeholder constants stand for.
    """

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
        """Return an expression for any object, as a placeholder constant.

        Calling a literal draws a SyntaxWarning, so the placeholder is wrapped in an expression that
        the compiler folds away after that check.
        """
        self.constants.append(value)
        marker = placed(at, ast.Constant(PLACEHOLDER + b"%d" % (len(self.constants) - 1)))
        if sys.version_info < (3, 14):
            return placed(at, ast.IfExp(marker, marker, marker))
        # A branch would stop Python 3.14 from borrowing references to locals as the original does.
        single = placed(at, ast.Tuple([marker], LOAD))
        return placed(at, ast.Subscript(single, placed(at, ast.Constant(0)), LOAD))

    def _call(self, function: Any, at: ast.AST, *args: Any) -> ast.expr:
        values = [
            x if isinstance(x, ast.expr)
            else self._constant(x, at) if isinstance(x, entries.Operator)
            else placed(at, ast.Constant(x))
            for x in args
        ]  # fmt: skip
        return placed(at, ast.Call(self._constant(function, at), values, []))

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
        """Return whether `node` is a plain local that the `later` nodes cannot rebind."""
        is_local = isinstance(node, ast.Name) and self._mangled(node.id) in self._locals
        return is_local and not (
            any(contains(x, ast.NamedExpr) for x in later if type(x) not in LEAVES)
        )

    def _is_shared(self, name: str | None) -> bool:
        return name is not None and self._mangled(name) in self._shared

    def _share_captured(self, node: ast.AST) -> None:
        """Note the variables that the functions defined in `node` can read."""
        for inner in ast.walk(node) if self._cells else ():
            if isinstance(inner, ast.FunctionDef | ast.Lambda | ast.ClassDef):
                names = {self._mangled(x.id) for x in ast.walk(inner) if isinstance(x, ast.Name)}
                self._shared |= names & self._cells

    def value(self, node: Any) -> Any:
        """Rewrite an expression, or None."""
        if node is None or type(node) in LEAVES:
            return node
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise UnknownSyntax
        return method(node)

    def _values(self, nodes: Sequence[Any]) -> list[Any]:
        return [self.value(x) for x in nodes]

    def _test(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth value is used."""
        match node:
            case ast.BoolOp():
                return changed(node, values=[self._test(x) for x in node.values])
            case ast.UnaryOp(op=ast.Not()):
                return changed(node, operand=self._test(node.operand))
            case (
                ast.Constant() | ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()])
            ):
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
        return self._call(entries.unlink, node, changed(node, values=[*links, last]))

    def _Compare(self, node: ast.Compare) -> ast.expr:
        operands = [node.left, *node.comparators]
        match node:
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant(None)]):
                return changed(node, left=self.value(node.left))
            case ast.Compare(ops=[op]):
                return self._call(self._operator(op, *operands), node, *self._values(operands))
        following = [*map(self._operator, node.ops), None]
        first, *others = (
            self._call(entries.link, x, self.value(x), op)
            for x, op in zip(operands, following, strict=True)
        )
        chain = placed(node, ast.Compare(first, [ast.Lt()] * len(others), others))
        return self._call(entries.unlink, node, chain)

    def _IfExp(self, node: ast.IfExp) -> ast.expr:
        return changed(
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
        return changed(node, lower=lower, upper=upper, step=step)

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
            case ast.Call(
                func=ast.Name() as name, args=[ast.GeneratorExp() as items], keywords=[]
            ) if name.id in entries.CONSUMER_NAMES and not contains(items, ast.NamedExpr):
                args = [self._continued(name, items)]
            case ast.Call(args=[ast.GeneratorExp() as items, *others]) if (
                getattr(called, "id", getattr(called, "attr", None)) not in _TAKE_TWINS
            ):
                args = [self._original(items), *self._values(others)]
            case _:
                args = self._values(node.args)
        keywords = [
            changed(x, value=self.value(x.value) if x.arg else self._mapping(x.value))
            for x in node.keywords
        ]
        return changed(node, func=function, args=args, keywords=keywords)

    def _continued(self, consumer: ast.Name, node: ast.GeneratorExp) -> ast.expr:
        """Rewrite the generator in a call like `sum(x for ...)`. Nothing else can see it, so the
        original generator can take over if it stops fusing.
        """
        if _is_captured(node):
            return self._GeneratorExp(node)
        twin = self._GeneratorExp(node, self._call(entries.is_consumer, node, consumer))
        nothing = ast.arguments([], [], None, [], [], None, [])
        rest = placed(node, ast.Lambda(nothing, self._rest_of(node)))
        return self._call(entries.continued, node, consumer, twin, rest)

    def _original(self, node: Comprehension, items: ast.expr | None = None) -> Comprehension:
        """Return a comprehension's own code, over these `items` or else its own. The enclosing
        function evaluates those."""
        first, *others = node.generators
        if first.is_async:
            raise UnknownSyntax
        self._share_captured(node)
        items = items or self._call(entries.items, first.iter, self.value(first.iter), None)
        return changed(node, generators=[changed(first, iter=items), *others])

    def _rest_of(self, node: Comprehension) -> Comprehension:
        """Return the original comprehension, over the items that remain after fusing stops."""
        return self._original(node, self._call(entries.rest, node))

    def _mapping(self, node: ast.expr) -> ast.expr:
        return self._call(entries.mapping, node, self.value(node))

    def _Starred(self, node: ast.Starred) -> ast.expr:
        return changed(node, value=self._call(entries.items, node, self.value(node.value), None))

    def _Tuple(self, node: ast.Tuple | ast.List) -> ast.expr:
        return changed(node, elts=self._values(node.elts))

    _List = _Tuple

    def _Set(self, node: ast.Set) -> ast.expr:
        if any(isinstance(x, ast.Starred) for x in node.elts):
            raise UnknownSyntax
        return changed(node, elts=list(map(self._atom, node.elts)))

    def _Dict(self, node: ast.Dict) -> ast.expr:
        pairs = zip(node.keys, node.values, strict=True)
        values = [self.value(x) if key else self._mapping(x) for key, x in pairs]
        return changed(node, keys=list(map(self._atom, node.keys)), values=values)

    def _JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return changed(node, values=self._values(node.values))

    def _FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        return changed(node, value=self._atom(node.value), format_spec=self.value(node.format_spec))

    def _NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return changed(node, value=self._stored(node.value, [node.target]))

    def _Yield(self, node: ast.Yield) -> ast.expr:
        return changed(node, value=self.value(node.value))

    def _Lambda(self, node: ast.Lambda) -> ast.expr:
        self._share_captured(node)
        return changed(node, args=self._defaults(node.args))

    def _defaults(self, args: ast.arguments) -> ast.arguments:
        return changed(
            args, defaults=self._values(args.defaults), kw_defaults=self._values(args.kw_defaults)
        )

    def _loop(self, target: ast.expr, iterable: ast.expr, can_stop: Any) -> dict[str, Any]:
        pattern = pattern_of(target)
        items = self._call(
            entries.loop, iterable, self.value(iterable), None if pattern is None else (pattern,),
            can_stop,
        )  # fmt: skip
        return {"target": self._target(target), "iter": items}

    def _GeneratorExp(self, node: Comprehension, can_stop: Any = False) -> ast.expr:
        if any(x.is_async for x in node.generators):
            raise UnknownSyntax
        shared, self._shared = self._shared, set()  # a comprehension has its own scope
        loops = [
            changed(x, ifs=[], **self._loop(x.target, x.iter, False if n else can_stop))
            for n, x in enumerate(node.generators)
        ]
        self._shared |= shared
        for loop, original in zip(loops, node.generators, strict=True):
            loop.ifs = list(map(self._test, original.ifs))
        if isinstance(node, ast.DictComp):
            return changed(
                node, generators=loops, key=self._atom(node.key), value=self.value(node.value)
            )
        element = self._atom if isinstance(node, ast.SetComp) else self.value
        return changed(node, generators=loops, elt=element(node.elt))

    def _ListComp(self, node: Comprehension) -> ast.expr:
        if _is_captured(node):
            return self._GeneratorExp(node)
        rest = self._rest_of(node)
        pair = placed(node, ast.Tuple([self._call(entries.paused, node, IDLE), rest], LOAD))
        stopped = self._call(entries.has_stopped, node)
        otherwise = placed(node, ast.IfExp(stopped, pair, placed(node, ast.Constant(None))))
        return self._call(entries.joined, node, self._GeneratorExp(node, True), otherwise)

    _SetComp = _DictComp = _ListComp

    # Targets

    def _target(
        self, node: Any, op: Any = None, may_be_shared: bool = False, *later: ast.AST
    ) -> Any:
        match node:
            case ast.Name(id=name) if may_be_shared or not self._is_shared(name):
                return node
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return changed(node, elts=[self._target(x, None, may_be_shared) for x in parts])
            case ast.Starred():
                return changed(node, value=self._target(node.value, None, may_be_shared))
            case ast.Attribute(value=holder) | ast.Subscript(value=holder):
                is_local = self._is_local(holder, node, *later)
                place = self._call(entries.place, holder, self.value(holder), is_local, op)
                key = {"slice": self.value(node.slice)} if isinstance(node, ast.Subscript) else {}
                return changed(node, value=place, **key)
        raise UnknownSyntax

    def _stored(self, value: Any, targets: Sequence[ast.expr], rewritten: Any = None) -> ast.expr:
        """Rewrite a value that is about to be assigned, unless it is already `rewritten`."""
        value = rewritten or self.value(value)
        names = [
            x.id
            for y in targets
            for x in ast.walk(y)
            if isinstance(x, ast.Name) and type(x.ctx) is ast.Store
        ]
        patterns = [x for x in map(pattern_of, targets) if x is not None]
        is_shared = any(map(self._is_shared, names))
        if patterns and (len(targets) > 1 or (is_shared and not isinstance(value, ast.Tuple))):
            raise UnknownSyntax
        if patterns and (patterns[0] or not isinstance(value, ast.Tuple)):
            value = self._call(entries.items, value, value, patterns[0] or None)
        return self._call(entries.published, value, value, _SETS) if is_shared else value


def _last_line(node: Node, attribute: ast.Attribute) -> Node:
    """Move `node` to the last line of a multi-line attribute, where Python reports the attribute
    and any call of it.
    """
    if attribute.lineno == attribute.end_lineno:
        return node
    column = max((attribute.end_col_offset or 0) - len(attribute.attr), 0)
    return changed(node, lineno=attribute.end_lineno, col_offset=column)
