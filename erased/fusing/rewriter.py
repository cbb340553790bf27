"""Rewrites a function so that each step that could run other code goes through an entry point.

| Source | Twin |
|---|---|
| `a + b`, `a < b`, `-a` | `Operator(a, b)`, one for each place |
| `a.b`, `a[k]` | `attribute(a, "b")`, `item(a, k)` |
| `f(x)`, `a.f(x)` | `callee(f)(x)`, `method(a, "f")(x)` |
| `a[k] = v`, `a.b += v` | `place(a)[k] = v`, `place(a, Operator).b += v` |
| `if a`, `a or b` | `if is_true(a)`, `unlink(link(a) or b)` |
| `a < b < c` | `unlink(link(a, Operator) < link(b, Operator) < link(c))` |
| `a, b = v`, `*v`, `for x in v` | `a, b = items(v)`, `*items(v)`, `for x in loop(v)` |
| `with m` | `with manager(m)` |
| Any statement that `_Rewriter` has no method for | `with paused(): ...`, around the original |

Each loop is followed by a copy of the original loop, which runs the remaining trips if fusing
stops. The twin adds no variables, and its entry points are constants, so its frame looks like the
original's. A nested function keeps its original code, and gets its own twin when it is called.
"""

import ast
from collections.abc import Sequence
from types import CodeType
from typing import Any

from erased._kernels.fusing import entries
from erased._kernels.fusing.iteration import IDLE
from erased._kernels.fusing.twins import MARK
from erased.fusing.expressions import (
    LEAVES,
    LOAD,
    PLACEHOLDER,
    STORE,
    ExpressionRewriter,
    UnknownSyntax,
    changed,
    contains,
    pattern_of,
    placed,
)
from erased.fusing.source import Source, compile_like, nested_code


class _Rewriter(ExpressionRewriter):
    def block(self, nodes: Sequence[ast.stmt]) -> list[ast.stmt]:
        """Rewrite statements."""
        return [x for node in nodes for x in self._statement(node)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        try:
            method = getattr(self, f"_{type(node).__name__}", None)
            if method is None:
                raise UnknownSyntax
            rewritten = method(node)
        except UnknownSyntax:
            if self._is_generator and contains(node, ast.Yield, ast.YieldFrom):
                raise
            self._share_captured(node)
            return [
                self._paused(
                    node, f"it has a statement that is not rewritten ({type(node).__name__})"
                )
            ]
        if isinstance(node, ast.Try | ast.With) and contains(node, ast.Yield):
            # A trial must end here, or the generator would clean up after the trial was dropped.
            end = self._call(entries.published, node, None, "it has a generator that cleans up")
            return [placed(node, ast.Expr(end)), rewritten]
        return rewritten if isinstance(rewritten, list) else [rewritten]

    def _paused(self, node: ast.stmt, reason: str) -> ast.stmt:
        return placed(
            node, ast.With([ast.withitem(self._call(entries.paused, node, reason))], [node])
        )

    def _Import(self, node: ast.Import | ast.ImportFrom) -> ast.stmt:
        names = tuple([x.name for x in node.names])
        if any(self._is_shared(x.asname or x.name.partition(".")[0]) for x in node.names):
            raise UnknownSyntax
        if isinstance(node, ast.ImportFrom):
            context = self._call(entries.importing, node, node.module or "", node.level, names)
        elif len(names) == 1:
            context = self._call(entries.importing, node, names[0], 0, ())
        else:
            raise UnknownSyntax
        return placed(node, ast.With([ast.withitem(context)], [node]))

    _ImportFrom = _Import

    def _Pass(self, node: ast.stmt) -> ast.stmt:
        return node

    _Break = _Continue = _Nonlocal = _Pass

    def _Global(self, node: ast.Global) -> ast.stmt:
        self._shared.update(map(self._mangled, node.names))
        return node

    def _Expr(self, node: ast.Expr | ast.Return) -> ast.stmt:
        return changed(node, value=self.value(node.value))

    _Return = _Expr

    def _dropping(self, node: ast.stmt) -> list[ast.stmt]:
        return [node, placed(node, ast.Expr(self._call(entries.dropped, node)))]

    def _Assign(self, node: ast.Assign) -> ast.stmt | list[ast.stmt]:
        value = self._stored(node.value, node.targets)
        result = changed(
            node, value=value, targets=[self._target(x, None, True) for x in node.targets]
        )
        return (
            self._dropping(result)
            if isinstance(value, ast.Constant) and value.value is None
            else result
        )

    def _AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        """Rewrite the target and value only, since a function never evaluates the annotation."""
        if node.value is None:
            return node if node.simple else self._paused(node, "it annotated an attribute")
        value = self._stored(node.value, [node.target])
        return changed(node, value=value, target=self._target(node.target, None, True))

    def _AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if not isinstance(target := node.target, ast.Name):
            op = self._operator(node.op, in_place=True)
            return changed(
                node,
                target=self._target(target, op, False, node.value),
                op=ast.Add(),
                value=self.value(node.value),
            )
        old = changed(target, ctx=LOAD)
        op = self._operator(node.op, old, node.value, in_place=True)
        new = self._call(op, node, old, self.value(node.value))
        return placed(node, ast.Assign([target], self._stored(None, [target], new)))

    def _Delete(self, node: ast.Delete) -> list[ast.stmt]:
        return self._dropping(changed(node, targets=list(map(self._target, node.targets))))

    def _If(self, node: ast.If) -> ast.stmt:
        return changed(
            node, test=self._test(node.test), body=self.block(node.body),
            orelse=self.block(node.orelse),
        )  # fmt: skip

    def _can_stop(self, node: ast.For | ast.While) -> bool:
        """Return whether a loop can stop fusing part-way, and continue in its original code."""
        self._share_captured(node)
        return not (self._is_generator and contains(node, ast.Yield))

    def _or_rest(self, rest: list[ast.stmt], orelse: list[ast.stmt]) -> list[ast.stmt]:
        """Return a loop's `else` block, which runs the original loop `rest` if fusing stopped."""
        stopped, paused = self._call(entries.has_stopped, rest[-1]), self._paused(rest[-1], IDLE)
        return [placed(rest[-1], ast.If(stopped, [*rest[:-1], paused], orelse))]

    def _For(self, node: ast.For) -> ast.stmt:
        can_stop = self._can_stop(node)
        head, body = self._loop(node.target, node.iter, can_stop), self.block(node.body)
        rest, orelse = changed(node, iter=self._call(entries.rest, node)), self.block(node.orelse)
        orelse = self._or_rest([rest], orelse) if can_stop else orelse
        return changed(node, **head, body=body, orelse=orelse)

    def _While(self, node: ast.While) -> ast.stmt:
        """A loop that can stop becomes `for () in trips()`, with its test and `else` inside."""
        can_stop, at = self._can_stop(node), node.test
        test, body, orelse = self._test(at), self.block(node.body), self.block(node.orelse)
        if not can_stop or any(contains(x, ast.Break, ast.Continue) for x in node.orelse):
            trip = placed(at, ast.Expr(self._call(entries.dropped, at)))
            return changed(node, test=test, body=[trip, *body], orelse=orelse)
        step = placed(at, ast.If(test, body, [*orelse, placed(at, ast.Break())]))
        rest = self._or_rest([placed(at, ast.Expr(self._call(entries.rest, at))), node], [])
        nothing, trips = placed(at, ast.Tuple([], STORE)), self._call(entries.trips, at)
        return placed(node, ast.For(nothing, trips, [step], rest))

    def _With(self, node: ast.With) -> ast.stmt:
        items = []
        for item in node.items:
            if item.optional_vars and pattern_of(item.optional_vars) is not None:
                raise UnknownSyntax
            context = self._call(entries.manager, item.context_expr, self.value(item.context_expr))
            items.append(
                ast.withitem(context, item.optional_vars and self._target(item.optional_vars))
            )
        return changed(node, items=items, body=self.block(node.body))

    def _Try(self, node: ast.Try) -> ast.stmt:
        if any(self._is_shared(x.name) for x in node.handlers):
            raise UnknownSyntax
        body = self.block(node.body)
        handlers = [
            changed(x, type=self.value(x.type), body=self.block(x.body)) for x in node.handlers
        ]
        return changed(
            node, body=body, handlers=handlers, orelse=self.block(node.orelse),
            finalbody=self.block(node.finalbody),
        )  # fmt: skip

    def _Raise(self, node: ast.Raise) -> ast.stmt:
        return changed(node, exc=self._raised(node.exc), cause=self._raised(node.cause))

    def _raised(self, node: Any) -> Any:
        """Rewrite an operand of `raise` to flush first, since Python calls it if it is a class."""
        return node and self._call(entries.published, node, self.value(node), "it raised")

    def _Assert(self, node: ast.Assert) -> ast.stmt:
        return changed(node, test=self._test(node.test), msg=self.value(node.msg))

    def _FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        args = node.args
        parameters = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
        annotations = [node.returns, *[x.annotation for x in parameters if x]]
        is_simple = self._defers_annotations or all(
            x is None or type(x) in LEAVES for x in annotations
        )
        if not is_simple or self._is_shared(node.name) or vars(node).get("type_params"):
            raise UnknownSyntax
        self._share_captured(node)
        decorators = [self._call(entries.callee, x, self.value(x), 0) for x in node.decorator_list]
        return changed(node, args=self._defaults(args), decorator_list=decorators)


def _is_placeholder(constant: Any) -> bool:
    return type(constant) is bytes and constant.startswith(PLACEHOLDER)


def _linked(code: CodeType, constants: list[Any], originals: dict[CodeType, CodeType]) -> CodeType:
    """Return `code` with its placeholder constants replaced by entry points, and with the original
    code of its nested functions.
    """

    def linked(constant: Any) -> Any:
        if _is_placeholder(constant):
            return constants[int(constant[len(PLACEHOLDER) :])]
        if not isinstance(constant, CodeType):
            return constant
        if any(map(_is_placeholder, constant.co_consts)):
            return _linked(constant, constants, originals)
        return originals.get(constant, constant)

    return code.replace(co_consts=(*map(linked, code.co_consts), MARK))


def rewritten(code: CodeType, source: Source) -> CodeType | None:
    """Return the code of a function's twin, or None if the function is of a kind that has none."""
    node = source.definition
    rewriter = _Rewriter(code)
    try:
        body = (
            rewriter.value(node.body) if isinstance(node, ast.Lambda) else rewriter.block(node.body)
        )
        twin = compile_like(code, source._replace(definition=changed(node, body=body)))
    except (UnknownSyntax, SyntaxError, RecursionError):  # as when rewriting nests blocks too deep
        return None
    if twin.co_freevars != code.co_freevars:
        return None
    return _linked(twin, rewriter.constants, {x: x for x in nested_code(code)})
