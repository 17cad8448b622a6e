"""Finding which code and settings each stage of the pipeline uses, by static analysis.

DVC runs a stage again only if something that it uses has changed. A stage uses the Python modules
that it imports, and the C++ files behind the native modules among them. Of the sections of the
settings that it declares, it uses each setting whose name occurs in that code.

Changes to comments, docstrings and layout are ignored. In a module that defines settings, changes
are also ignored unless the stage's code names the changed definition or field. For a plug-in (a
user's own code), the stage uses the plug-in's whole package, and the modules in the same folder
that it imports.

A stage's *listing* is a text with one line for each file that it uses, giving the file's hash and
name. DVC compares listings, and not the files themselves, so a git checkout and an installed wheel
of the same source count as the same code.
"""

import importlib
import re
import sysconfig
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from keima import _native
from keima.base.files import digest
from keima.base.settings import Settings
from keima.games import GAMES
from keima.pipeline.workspace.code_parts import Part, parse_module
from keima.stages.recipe import Recipe
from keima.stages.table import Stage

_PACKAGE = Path(__file__).resolve().parents[2]
_SETTINGS_MODULE = re.compile(r"keima/(stages/config/.+|stages/recipe|.+/settings)\.py")
_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
_LITERAL_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*"|'\\?.')|//[^\n]*|/\*.*?\*/""", re.DOTALL)


class Sources:
    """An analyser of Keima's Python and C++ sources, which finds what each stage depends on.

    By default, it reads the sources of the Keima that is running.
    """

    def __init__(self, package: Path = _PACKAGE, native: Path = _native.SOURCES) -> None:
        self.roots = {"keima": package, "native": native}
        self._files: dict[str, tuple[list[Part], list[str]]] = {}
        self._is_file = cache(lambda name: self._path(name).is_file())

    def listing(self, stage: Stage) -> str:
        """Return a text with a line for each source file that a stage uses: its hash and name."""
        plugins, imported = _plugin_files(stage.plugins)
        own = self._analyse([*_modules(stage), *imported], _section_types(stage))[0]
        return own + "".join(f"{plugins[name]}  plugins/{name}\n" for name in sorted(plugins))

    def module_listing(self, module: str) -> str:
        """Return a text with a line for each source file that `module` uses: its hash and name.

        The files that implement the built-in games (Go, chess and shogi) are always included.
        """
        return self._analyse([module, *map(_game_module, GAMES)], [])[0]

    def settings(self, stage: Stage) -> list[str]:
        """Return the keys of the settings that a stage reads, such as `sl_policy.network.width`."""
        if stage.name == "report":  # the report prints every setting
            return list(stage.settings)
        words, defaults = self._analyse(_modules(stage), _section_types(stage))[1], Recipe()

        def read(key: str) -> Iterator[str]:
            if isinstance(section := defaults.section(key), Settings):
                for name in filter(words.__contains__, section.model_dump()):
                    yield from read(f"{key}.{name}")
            elif key.rpartition(".")[2] in words:
                yield key

        return [leaf for key in stage.settings for leaf in read(key)]

    def digest(self, stages: Sequence[Stage]) -> str:
        """Return a digest of all the code that the stages use."""
        return digest([self.listing(stage) for stage in stages])

    def _analyse(self, modules: Sequence[str], sections: Sequence[type]) -> tuple[str, set[str]]:
        """Find the code that `modules` and the settings classes `sections` use or import.

        Return a text with the hash and name of each used file, one to a line, and the set of all
        the words that occur in the used code.
        """
        parts: dict[str, list[Part]] = {}
        modules = [*modules, *(section.__module__ for section in sections)]
        waiting = [name for each in modules for name in self._files_of(each)]
        while waiting:
            if (name := waiting.pop()) not in parts:
                parts[name], uses = self._read(name)
                waiting += uses
        words = {section.__name__ for section in sections}
        unused = {part for each in parts.values() for part in each}
        while used := {part for part in unused if part.needs <= words}:
            unused -= used
            words.update(*(part.words for part in used))
        texts = {name: [p.digest for p in parts[name] if p not in unused] for name in sorted(parts)}
        return "".join(f"{digest(text)}  {name}\n" for name, text in texts.items() if text), words

    def _read(self, name: str) -> tuple[list[Part], list[str]]:
        """Return a source file's code in pieces, and the files that it imports or includes.

        A module that defines settings has a piece for each definition. Any other file is at most
        one piece.
        """
        if name not in self._files:
            text = self._path(name).read_text(encoding="utf-8")
            if name.endswith(".py"):
                parts, modules = parse_module(text.encode(), bool(_SETTINGS_MODULE.fullmatch(name)))
                self._files[name] = parts, [f for each in modules for f in self._files_of(each)]
            elif name.startswith("native/"):
                code = re.sub(r"\s*\n\s*", "\n", _LITERAL_OR_COMMENT.sub(r"\1", text)).strip()
                stems = [header.removesuffix(".hpp") for header in _INCLUDE.findall(code)]
                files = (f"native/{stem}.{suffix}" for stem in stems for suffix in ("hpp", "cpp"))
                self._files[name] = [Part.of(code)], list(self._existing(*files))
            else:
                self._files[name] = [Part.of(text)], []
        return self._files[name]

    def _path(self, name: str) -> Path:
        root, _, rest = name.partition("/")
        return self.roots[root] / rest

    def _existing(self, *names: str) -> Iterator[str]:
        return filter(self._is_file, names)

    def _files_of(self, module: str) -> Iterator[str]:
        """Yield the files that importing a module runs, and any HTML template of the same name."""
        parts = module.split(".")
        if parts[0] != "keima":
            return
        if parts[1:2] == ["_native"] and len(parts) > 2:
            yield from self._existing(f"native/bindings/{parts[2]}.cpp")
        yield "keima/__init__.py"
        for length in range(2, len(parts) + 1):
            stem = "/".join(parts[:length])
            yield from self._existing(f"{stem}/__init__.py", f"{stem}.py", f"{stem}.html")


def _modules(stage: Stage) -> list[str]:
    """Return the modules whose imports must be followed to find all the code that a stage uses.

    They are the stage's own module and the module of its game, such as chess. A game's module is
    imported by name at run time, which static analysis cannot see. Go's module is not added, since
    a stage that needs it imports it directly.
    """
    return [stage.module] if stage.game == "go" else [stage.module, _game_module(stage.game)]


def _plugin_files(modules: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the hashes of the source files of some plug-ins, and the names that they import.

    `modules` are the plug-ins, which are users' own Python modules. The hashes are keyed by each
    file's relative path, and the imported names are dotted, such as `torch.nn`.
    """
    digests: dict[str, str] = {}
    imported: list[str] = []
    for module in modules:
        top = importlib.import_module(module.partition(".")[0])
        folder = Path(next(iter(getattr(top, "__path__", [str(top.__file__)])))).parent
        # The modules beside an installed plug-in are other libraries, which do not count.
        is_installed = folder == Path(sysconfig.get_path("purelib"))
        waiting = [top.__name__]
        while waiting:
            name = waiting.pop().partition(".")[0]
            for file in (*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")):
                if name != "keima" and (key := file.relative_to(folder).as_posix()) not in digests:
                    parts, names = parse_module(file.read_bytes(), is_settings=False)
                    digests[key] = digest([part.digest for part in parts])
                    imported += names
                    waiting += [] if is_installed else names
    return digests, imported


def _game_module(game: str) -> str:
    return GAMES[game].partition(":")[0]


def _section_types(stage: Stage) -> list[type]:
    sections = map(Recipe().section, stage.settings)
    return [type(section) for section in sections if isinstance(section, Settings)]
