"""Reducing source code to digests that comments, docstrings and layout do not change."""

import ast
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs
from pydantic import TypeAdapter


class Part(NamedTuple):
    """A piece of a source file."""

    digest: str
    words: frozenset[str]
    needs: frozenset[str]
    """The names that a stage's other code must all mention for the stage to depend on this piece.

    For a field of a settings class, they are the names of the class and of the field.
    """

    @classmethod
    def of(cls, text: str, needs: frozenset[str] = frozenset()) -> "Part":
        words = frozenset(re.findall(r"\w+", text))
        return cls(hashlib.sha256(text.encode()).hexdigest(), words, needs)


_PARSED = TypeAdapter(tuple[list[Part], list[str]])
_PARSER = Path(__file__).read_bytes()


@cache
def parse_module(source: bytes, is_settings: bool) -> tuple[list[Part], list[str]]:
    """Return the pieces of a Python module, and the names that it imports.

    Every stage needs this for hundreds of modules, which takes a second. So each result is kept in
    the user's cache folder, under a hash of the module and of this parser.
    """
    key = hashlib.sha256(_PARSER + bytes([is_settings]) + source).hexdigest()
    file = platformdirs.user_cache_path("keima") / "modules" / f"{key}.json"
    with suppress(OSError, ValueError):
        return _PARSED.validate_json(file.read_bytes())
    parsed = _parse(source, is_settings)
    with suppress(OSError):  # a file that is cut short is not valid JSON, and is written again
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_PARSED.dump_json(parsed))
    return parsed


def _parse(source: bytes, is_settings: bool) -> tuple[list[Part], list[str]]:
    """Return a module's code as pieces without comments or layout, and the names that it imports.

    With `is_settings`, each definition and each field of a class is its own piece, so that a stage
    can depend on only some of them. Otherwise the whole module is one piece.
    """
    imports: list[str] = []

    def dump(node: object) -> str:
        """Serialise a node like `ast.dump`, but with the same result in every Python version.

        Any imports in the node are added to `imports`.
        """
        if isinstance(node, list):
            return f"[{','.join(map(dump, filter(_runs, node)))}]"
        if not isinstance(node, ast.AST):
            return ascii(node)
        if isinstance(node, ast.JoinedStr):  # early releases of Python 3.12 add empty strings
            node.values = [each for each in node.values if getattr(each, "value", None) != ""]
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imports.extend(prefix + alias.name for alias in node.names)
        fields = (f"_{k}={dump(v)}" for k, v in ast.iter_fields(node) if v not in (None, []))
        return f"{type(node).__name__}({','.join(fields)})"

    def split(body: list[ast.stmt], needs: frozenset[str]) -> Iterator[Part]:
        for node in filter(_runs, body):
            if isinstance(node, ast.ClassDef):
                yield from split(node.body, needs | {node.name})
                node.body = []
            text = dump(node)
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            # Plain imports do not count, since a field that the stage does not use may add one.
            if not is_import or "_asname=" in text:
                yield Part.of(text, needs | _defined(node))

    body = ast.parse(source).body
    if is_settings:
        return list(split(body, frozenset())), imports
    return [Part.of(dump(body))] if any(map(_runs, body)) else [], imports


def _runs(node: object) -> bool:
    """Return whether a node is code that runs, unlike a docstring or a `TYPE_CHECKING` block."""
    if isinstance(node, ast.If):
        return getattr(node.test, "id", "") != "TYPE_CHECKING" or bool(node.orelse)
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _defined(node: ast.stmt) -> set[str]:
    """Return a set with the name that a statement defines.

    The set is empty for special methods and pydantic's hooks, which run without being named.
    """
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node)
    name = getattr(target, "id", "") or getattr(target, "name", "")
    return {name} if name and not name.startswith(("__", "model_config", "model_post")) else set()
