"""Print docs/api.md, from the signatures and docstrings of what the manual uses."""

import ast
import dataclasses
import importlib
import inspect
import itertools
import re
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from phasewatch.analysis import Settings

HEAD = """# Python API

`make reference` writes this page from the code. Q is in Å⁻¹ and r in Å. Bad input raises
`InputError`, whose message names the cause and the cure.
"""
DOCS = Path(__file__).parent
# What the manual's examples get back, or name only in their text.
ALSO = {
    "agents": "Below Ending NoVerdict ReactionComplete",
    "analysis": "Column InputError Integrator PDF Pattern Result Step",
    "analysis.changes": "Change",
    "analysis.clusters": "Candidate ClusterResult Component",
    "analysis.phases": "Alternative FoundPhase NearMiss PhaseResult",
    "storage": "open_store",
    "storage.exports": "write_handover",
}


def api() -> str:
    lines = [HEAD]
    for module, names in sorted(_public_names().items()):
        lines.append(f"## `{module}`\n")
        for name in sorted(names, key=str.lower):
            lines += _entry(name, getattr(importlib.import_module(module), name))
    return "\n".join(lines)


def _public_names() -> dict[str, set[str]]:
    found = {f"phasewatch.{module}": set(names.split()) for module, names in ALSO.items()}
    pages = [page for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")) if page.stem != "api"]
    for page in pages:
        for source in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.ImportFrom) and str(node.module).startswith("phasewatch."):
                    found.setdefault(str(node.module), set()).update(a.name for a in node.names)
                elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "sim":
                    found.setdefault("phasewatch.simulators", set()).add(node.attr)
    return found


def _entry(name: str, thing: Any) -> Iterator[str]:
    if not callable(thing):
        return
    yield f"### `{name}`\n"
    if not inspect.isclass(thing):
        yield f"`{name}({_parameters(thing)})`\n"
    elif "__init__" in vars(thing) and (not _fields(thing) or "Parameters" in thing.__doc__):
        yield f"`{name}({_parameters(thing.__init__)})`\n"
    yield from _docstring(thing.__doc__)
    if inspect.isclass(thing):
        yield from _members(thing)


def _members(kind: type) -> Iterator[str]:
    lines = [f"- `{name}`{': ' * bool(text)}{text}" for name, text in _fields(kind).items()]
    if lines and "Parameters" not in (kind.__doc__ or ""):
        yield "\n".join([*lines, ""])
    if issubclass(kind, Settings):
        return
    for name, member in vars(kind).items():
        function = getattr(member, "fget", None) or getattr(member, "func", None)
        method = getattr(member, "__func__", member)
        if name.startswith("_") and name != "__call__":
            continue
        if function is not None and function.__doc__:
            yield f"**`{kind.__name__}.{name}`**\n"
            yield from _docstring(function.__doc__)
        elif inspect.isfunction(method) and method.__doc__:
            yield f"**`{kind.__name__}.{name}({_parameters(method)})`**\n"
            yield from _docstring(method.__doc__)


def _fields(kind: type) -> dict[str, str]:
    """Each annotated attribute, with the docstring that follows it."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for node, after in itertools.pairwise([*definition.body, None]):
        if isinstance(node, ast.AnnAssign) and not (name := ast.unparse(node.target)).startswith(
            "_"
        ):
            value = after.value if isinstance(after, ast.Expr) else None
            found[name] = (
                " ".join(str(value.value).split()) if isinstance(value, ast.Constant) else ""
            )
    return found


def _parameters(function: Callable[..., Any]) -> str:
    """The signature without annotations, which may name what is imported only for type checkers."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    kept = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
    bare = [p.replace(annotation=p.empty, default=_default(p.default)) for p in kept]
    return str(inspect.Signature(bare))[1:-1]


@dataclasses.dataclass(repr=False)
class _Shown:
    text: str

    def __repr__(self) -> str:
        return self.text


def _default(value: Any) -> Any:
    if value is inspect.Parameter.empty or isinstance(value, str | int | float | tuple | None):
        return value
    return _Shown(getattr(value, "__name__", "…"))


def _docstring(text: str | None) -> Iterator[str]:
    """As Markdown, with a numpy-style list of parameters as bullets."""
    summary, *sections = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(text or ""))
    if summary:
        yield f"{summary}\n"
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        items = re.findall(r"(?m)^(\S.*)\n((?: +.*\n?)+)", body)
        if title in ("Parameters", "Attributes") and items:
            yield "".join(f"- `{name}`: {' '.join(about.split())}\n" for name, about in items)
        else:
            yield f"{title}: {' '.join(body.split())}\n"


if __name__ == "__main__":
    print(api(), end="")
