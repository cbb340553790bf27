"""MkDocs hooks: the reference from the docstrings, and the two pages that live outside docs/."""

import inspect
import re
import tomllib
from pathlib import Path

import numpy as np

import erased as er
from erased import ops
from erased.op_table import OPS

ROOT = Path(__file__).parents[1]
ARGUMENTS = tomllib.loads(Path(__file__).with_name("arguments.toml").read_text("utf-8"))
KINDS = {"bools": "?", "integers": "i8", "floats": "f8", "complex numbers": "c16"}
SAMPLES = {"floats": ([0.5, 1.0], [2.0, 0.25]), "integers": ([6, 5], [1, 2])}
HEAD = """
This page is made from the docstrings. Its examples run as tests, after:

```python
import numpy as np
import erased as er
from erased import ops
```
"""


def with_example(doc, name, operands):
    """For an op that comes from a table."""
    call = f"ops.{name}({', '.join(map(repr, operands))})"
    return f"{doc}\n\n>>> {call}\n{getattr(ops, name)(*operands)!r}"


def refused_kinds(name):
    """Of operands, found by trying."""
    for kind, dtype in KINDS.items():
        operands = [np.ones(1, "?" if x == "pred" else dtype) for x in OPS[name].operands.split()]
        try:
            getattr(ops, name)(*operands)
        except er.UnsupportedOpError:
            yield kind


def elementwise_doc(name):
    """Its summary, with its errors and an example."""
    row, refused = OPS[name], list(refused_kinds(name))
    errors = ["`ShapeError` unless the operands broadcast together"] * (row.arity > 1)
    errors += [f"`UnsupportedOpError` for {' and '.join(refused)}"] * bool(refused)
    if row.guard and name != "divide":  # which divides floats
        errors.append(
            "`IntegerDivisionError` for an integer zero"
            if row.guard == "divisor"
            else "`InvalidValueError` for an integer to a negative power"
        )
    a, b = SAMPLES["integers" if "floats" in refused else "floats"]
    operands = {"select": ([True, False], a, b), "clamp": (b, 0.5, 1), "arccosh": ([1, 2],)}
    doc = row.summary + (f"\n\nRaises {'; '.join(errors)}." if errors else "")
    return with_example(doc, name, operands.get(name, (a, b)[: row.arity]))


def docs():
    """Each public name's thing and docstring."""
    found = {name: getattr(er, name) for name in er.__all__ if name != "ops"}
    found |= {f"ops.{name}": getattr(ops, name) for name in ops.__all__}
    for name, thing in found.items():
        doc, op = inspect.getdoc(thing), name.removeprefix("ops.")
        if op != name and op in OPS:
            doc = elementwise_doc(op)
        elif op != name and ">>>" not in doc and op.startswith(("reduce_", "arg")):
            doc = with_example(doc, op, ([[1, 4], [3, 0]], 1))
        yield name, thing, doc


def parameters_of(thing):
    """Without annotations. None for a class that users do not construct."""
    if thing in (er.Executor, er.Plan, er.ExecContext):
        return None
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:  # a built-in error's
        return None
    return [x.replace(annotation=x.empty) for x in parameters if x.name != "self"]


def arguments_of(name, thing):
    """Each parameter's meaning: the one for this name, or else the usual one."""
    own = ARGUMENTS.get(name.removeprefix("ops."), {})
    usual = ARGUMENTS["usual"] | (ARGUMENTS["op"] if name.startswith("ops.") else {})
    return {x.name: (usual | own)[x.name] for x in parameters_of(thing) or ()}


def head(name, thing):
    """Its signature."""
    parameters = parameters_of(thing) if callable(thing) else None
    return name if parameters is None else f"{name}{inspect.Signature(parameters)}"


def entry(name, thing, doc):
    """One name's section."""
    prose, prompt, example = doc.partition(">>>")
    parts = [f"## {name}", f"```python\n{head(f'er.{name}', thing)}\n```", prose.strip()]
    if isinstance(thing, type) and (bases := [x.__name__ for x in thing.__bases__]) != ["object"]:
        public = [f"`{x}`" for x in bases if x in er.__all__ or x.endswith("Error")]
        parts += [f"Derives from {' and '.join(public)}."] * bool(public)
    if arguments := arguments_of(name, thing):
        rows = [f"| `{argument}` | {meaning} |" for argument, meaning in arguments.items()]
        parts.append("\n".join(["| Argument | Meaning |", "|---|---|", *rows]))
    members = [
        f"| `{head(key, member)}` | {' '.join(member.__doc__.split())} |"
        for key in (vars(thing) if isinstance(thing, type) else ())
        if (key == "__call__" or key[0] != "_") and hasattr(vars(thing)[key], "__get__")
        if (member := getattr(thing, key)).__doc__ and not inspect.ismethodwrapper(member)
        if not member.__doc__.startswith("Call self")
    ]
    parts += ["\n".join(["| Member | Meaning |", "|---|---|", *members])] * bool(members)
    return "\n\n".join([*parts, f"```pycon\n{prompt}{example}\n```"])


def pages():
    """By their paths on the site."""
    groups = {
        "erased": "# Plans, programs and errors\n" + HEAD,
        "ops": "# erased.ops\n" + HEAD + f"\n{ARGUMENTS['errors']['ops']}\n",
    }
    for name, thing, doc in docs():
        groups["ops" if name.startswith("ops.") else "erased"] += f"\n{entry(name, thing, doc)}\n"
    outside = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}
    return {f"reference/{group}.md": text for group, text in groups.items()} | {
        page: re.sub(r"\]\(docs/", "](", (ROOT / path).read_text("utf-8")).replace(
            "](CHANGELOG.md)", "](changelog.md)"
        )
        for page, path in outside.items()
    }


def on_files(files, config):
    """Adds those pages."""
    from mkdocs.structure.files import File

    for path, text in pages().items():
        files.append(File.generated(config, path, content=text))
