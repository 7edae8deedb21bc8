"""Tells the user's own code from Python's and the libraries', and finds and packs it."""

import ast
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import cloudpickle

PACKAGE = Path(__file__).parents[2]
# Python may be installed through links, and then spells its own folders in more than one way.
_LIBRARIES = tuple(
    f"{spelling}{os.sep}"
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")),
        str(Path(os.__file__).parent),
        str(Path(os.__file__).resolve().parent),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(PACKAGE),
    )
    for spelling in (Path(folder), Path(folder).resolve())
)

_Result = TypeVar("_Result")
# cloudpickle keeps one registry for all threads.
_REGISTRY = threading.Lock()


def is_own(path: Path | str) -> bool:
    """Whether a file is the user's, and not Python's, a library's or regimebench's."""
    return _is_own_folder(os.path.dirname(os.path.abspath(path)))  # noqa: PTH100, PTH120


@cache
def _is_own_folder(name: str) -> bool:
    def in_library(folder: str) -> bool:
        installed = {"site-packages", "dist-packages"}.intersection(folder.split(os.sep))  # noqa: PTH206
        return bool(installed) or f"{folder}{os.sep}".startswith(_LIBRARIES)

    return not (in_library(name) or in_library(os.path.realpath(name)))


def is_own_module(name: str | None) -> bool:
    """The same for a module. That of a notebook has no file, and is the user's."""
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    return is_own(file) if file else name not in sys.stdlib_module_names


def execute_file(file: Path) -> ModuleType:
    """A file of the user's as a module, read afresh. Its neighbours become importable."""
    sys.path.insert(0, str(file.parent))
    name = file.stem.replace(".", "_")
    # A file named like a library must not replace that library.
    if (rival := sys.modules.get(name)) and getattr(rival, "__file__", "") != str(file):
        name = f"_{name}_model"
    spec = spec_from_file_location(name, file)
    assert spec is not None
    sys.modules[name] = module = module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _module_files(name: str) -> Iterator[tuple[Path, str]]:
    """The file and package of a module and of each of its parents, found without importing."""
    search, parts = None, name.split(".")
    for depth in range(1, len(parts) + 1):
        dotted = ".".join(parts[:depth])
        spec = getattr(sys.modules.get(dotted), "__spec__", None)
        spec = spec or PathFinder.find_spec(parts[depth - 1], search)
        if spec is None:
            return
        search = list(spec.submodule_search_locations or [])
        if spec.has_location:
            yield Path(spec.origin or ""), dotted if search else dotted.rpartition(".")[0]


def imported_files(start: Path, package: str) -> list[Path]:
    """A module's file, and those that its import statements reach, even from inside functions.

    The user's own files are followed, and those of the installed package that `start` is in.
    """
    top = package.partition(".")[0]
    found, waiting = {start}, [(start, package)]
    while waiting:
        file, package = waiting.pop()
        for name in _imported_names(file, package):
            for path, parent in _module_files(name):
                if path not in found and (is_own(path) or name.split(".")[0] == top):
                    found.add(path)
                    waiting.append((path, parent))
    return sorted(found)


def _imported_names(file: Path, package: str) -> Iterator[str]:
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError, OSError):
        return  # A compiled extension, or a module that never runs: its bytes still count.
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def pickle_with_own_code(value: object, dump: Callable[[object], _Result]) -> _Result:
    """`dump(value)`, with the user's own modules pickled as they are in memory.

    By reference, a worker would import them afresh and lose any change that a script made.
    """
    compiled_or_installed, own = set(), []
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__") or "")
        if file.endswith(".py") and is_own(file) and module.__name__ == name:
            own.append(module)
        elif file:
            compiled_or_installed.add(name.partition(".")[0])
    own = [m for m in own if m.__name__.partition(".")[0] not in compiled_or_installed]
    with _REGISTRY, ExitStack() as restore:
        already = cloudpickle.list_registry_pickle_by_value()
        for module in own:
            if module.__name__ not in already:
                cloudpickle.register_pickle_by_value(module)
                restore.callback(cloudpickle.unregister_pickle_by_value, module)
        return dump(value)
