"""What a result depends on: the model's code, its pickled state and the files that it reads."""

import ast
import hashlib
import io
import os
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from importlib.machinery import PathFinder
from importlib.util import resolve_name, source_from_cache
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        _PACKAGE,
    )
)
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib", "/usr/share/")

_Result = TypeVar("_Result")
# cloudpickle keeps one registry for all threads.
_REGISTRY = threading.Lock()


def digest(*parts: object) -> str:
    """A short hash of the parts' text."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:16]


def file_digest(path: Path | str) -> str:
    """A hash of a file's bytes, or "" if it cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def is_own(path: Path | str) -> bool:
    """Whether a file is the user's, and not Python's, a library's or regimebench's."""
    return not str(path).startswith(_LIBRARIES)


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
                # Packages' front pages import everything, which a baseline does not depend on.
                front = path in (_PACKAGE / "__init__.py", _PACKAGE / "baselines" / "__init__.py")
                if path not in found and not front and (is_own(path) or name.split(".")[0] == top):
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


class _SteadyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def persistent_id(self, value: object) -> int | None:
        """Leave out the random tag that cloudpickle gives each class."""
        tags = cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID
        return 0 if type(value) is str and value in tags else None


def steady_digest(value: object) -> str:
    """A hash of an object's pickle that is the same in another process."""
    stream = io.BytesIO()
    _SteadyPickler(stream).dump(value)
    return hashlib.sha256(stream.getvalue()).hexdigest()


def watch_reads(ignored: Iterable[Path]) -> dict[str, str]:
    """From now on, the digests of the user's files that this process reads and does not write.

    That finds the checkpoints, configurations and dynamic imports that nobody declared. The hook
    cannot be removed, so this is for worker processes.
    """
    reads: dict[str, str] = {}
    seen: set[str] = set()
    skipped = (*_LIBRARIES, *_SYSTEM, *map(str, ignored))

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
        if re.search(r"__pycache__.[^.]+\.[^.]+\.pyc$", path):
            path = source_from_cache(path)
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            seen.add(path)
            reads.pop(path, None)
        elif path not in seen and not path.startswith(skipped):
            seen.add(path)
            if Path(path).is_file() and "__pycache__" not in path:
                reads[path] = file_digest(path)

    sys.addaudithook(hook)
    return reads
