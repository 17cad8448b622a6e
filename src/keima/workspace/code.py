"""The source files that each stage depends on, found by following imports and includes.

DVC compares the digests of these files, so an edit reruns only the stages that use it, and a
checkout and an installed wheel of the same source agree.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from keima import _native
from keima.base.files import digest, path_digest, remove
from keima.stages.table import Stage

_PACKAGE = Path(__file__).resolve().parents[1]
_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


class Sources:
    """The Python package and the C++ folder: by default, those that are running."""

    def __init__(self, package: Path = _PACKAGE, native: Path = _native.SOURCES) -> None:
        self.roots = {"keima": package, "native": native}
        self._uses: dict[str, list[str]] = {}

    def listing(self, stage: Stage) -> str:
        return self.module_listing(stage.module)

    def module_listing(self, module: str) -> str:
        """A line with the digest and name of each file that the module runs."""
        found: set[str] = set()
        waiting = list(self._files_of(module))
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if name not in self._uses:
                    self._uses[name] = list(self._used_by(name))
                waiting += self._uses[name]
        return "".join(f"{path_digest(self._path(name))}  {name}\n" for name in sorted(found))

    def digest(self, stages: Sequence[Stage]) -> str:
        """Of all the code that the stages run."""
        return digest([self.listing(stage) for stage in stages])

    def write_listings(self, stages: Sequence[Stage], folder: Path) -> None:
        remove(folder)
        folder.mkdir(parents=True)
        for stage in stages:
            (folder / f"{stage.name}.txt").write_text(self.listing(stage))

    def _path(self, name: str) -> Path:
        root, _, rest = name.partition("/")
        return self.roots[root] / rest

    def _existing(self, *names: str) -> Iterator[str]:
        return (name for name in names if self._path(name).is_file())

    def _files_of(self, module: str) -> Iterator[str]:
        """What importing a module runs, with the template that it may have beside it."""
        parts = module.split(".")
        if parts[0] != "keima":
            return
        if parts[1:2] == ["_native"] and len(parts) > 2:
            yield from self._existing(f"native/bindings/{parts[2]}.cpp")
        for length in range(1, len(parts) + 1):
            stem = "/".join(parts[:length])
            yield from self._existing(f"{stem}/__init__.py")
            if length > 1:
                yield from self._existing(f"{stem}.py", f"{stem}.html")

    def _used_by(self, name: str) -> Iterator[str]:
        text = self._path(name).read_text(encoding="utf-8")
        if name.endswith(".py"):
            for module in _imports(ast.parse(text)):
                yield from self._files_of(module)
        elif name.startswith("native/"):
            for header in _INCLUDE.findall(text):
                yield from self._existing(f"native/{header}", f"native/{header[:-3]}cpp")


def _imports(node: ast.AST) -> Iterator[str]:
    """Dotted names, of which some are modules. Imports made only for type checking are left out."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child)
