"""What a run may depend on, whichever way it reads it: software, environment and files."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from regimebench.harness.models.entries import Description, Entry
from regimebench.harness.models.own_code import PACKAGE, is_own
from regimebench.harness.models.sources import Live
from regimebench.results.names import digest
from regimebench.results.outputs import MANIFEST
from regimebench.results.privacy import is_secret, public_text

MAX_FILES = 100_000
# Each file's size and the time of its last change, in nanoseconds, by its path.
Snapshot = dict[str, list[int]]

# What another terminal, login or batch job changes by itself, or a library when it is imported.
_SESSION_VARIABLE = re.compile(
    r"_|PWD|OLDPWD|SHLVL|DISPLAY|COLUMNS|LINES|HOSTNAME|WINDOW(ID)?|STY|TMPDIR"
    r"|TORCHINDUCTOR_CACHE_DIR"
    r"|(SLURM|PBS|LSB|SSH|TMUX|TERM|ITERM|XDG|DBUS|VSCODE|JPY|GNOME|KITTY|WSL|KMP|PYTEST)(_.*|D_.*)?"
)
_LOGS_AND_DRAFTS = re.compile(r".*(\.(log|out|err|ipynb|sw[a-p]|DS_Store)|~)|leaderboard\.parquet")
# What marks a folder as a Python environment, or as a site that regimebench built.
_GENERATED = {"pyvenv.cfg", "conda-meta", MANIFEST}
_TOOLS_FOLDER = re.compile(r"__pycache__|\.(git|hg|idea|vscode|ipynb_checkpoints|\w+_cache)")


def software() -> str:
    """A digest of Python's version, the installed packages and regimebench's own code."""
    installed = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    code = b"\n\0\n".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    without_comments = re.sub(rb"\n[ \t]*+(?:#.*)?(?=\n)", b"", b"\n" + code)
    return digest(sys.version, sorted(installed), hashlib.sha256(without_comments).hexdigest())


def environment() -> dict[str, str]:
    """A digest of each environment variable that a model could take a setting from."""
    return {
        name: digest(value)
        for name, value in os.environ.items()
        if not (_SESSION_VARIABLE.fullmatch(name) or is_secret(name, value))
    }


def places(entry: Entry, description: Description) -> list[Path]:
    """The working folder, those of the model's code, and each path that it or its settings name."""
    own = [path for path in description.files if is_own(path)]
    words = [*entry.words]
    for path in own:
        with suppress(OSError), path.open(errors="replace") as file:
            words += re.findall(r"""(?<=["'])[^"'\n{*]{1,300}""", file.read(2**20))
    words += [os.environ[word] for word in words if word in os.environ]
    named = {_nearest_existing(word) for word in words if word.startswith(("/", "~", ".."))}
    everyones = {Path.home(), Path(tempfile.gettempdir()), *Path.cwd().parents}
    # A script's own folder matters only to its classes, so a notebook can finish a command too.
    search = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    search += sys.path if isinstance(entry.source, Live) else []
    importable = [Path(folder).absolute() for folder in search if is_own(Path(folder, "x"))]
    return [
        Path.cwd(),
        *sorted({path.parent for path in own}),
        *importable,
        *sorted(
            p for p in named - everyones if p.parts[1:2] not in [("dev",), ("proc",), ("sys",)]
        ),
    ]


def _nearest_existing(word: str) -> Path:
    """A path or, for the start of a pattern such as `/data/epoch-`, its folder."""
    path = Path(os.path.abspath(os.path.expanduser(word)))  # noqa: PTH100, PTH111
    return path if os.path.exists(path) else path.parent  # noqa: PTH110


def snapshot(roots: Iterable[Path], skipped: Path) -> Snapshot | None:
    """The files under `roots` but not under `skipped`, or None if there are too many to watch."""
    found: Snapshot = {}
    seen = {os.path.realpath(skipped)}
    for root in roots:
        shown = public_text(f"{root}/x").removesuffix("x")
        for count, path in enumerate(_files(str(root), seen), len(found)):
            if count > MAX_FILES:
                return None
            with suppress(OSError):
                # Empty files are locks and markers, such as an interruption leaves behind.
                if (status := os.stat(path)).st_size:  # noqa: PTH116
                    name = shown + path[len(str(root)) :].lstrip("/")
                    found[name.rstrip("/")] = [status.st_size, status.st_ctime_ns]
    return found


def _files(root: str, seen: set[str]) -> Iterator[str]:
    if os.path.isfile(root):  # noqa: PTH113
        yield root
    for parent, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (parent != root and _GENERATED & {*names, *folders}):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _TOOLS_FOLDER.fullmatch(name))
        yield from (f"{parent}/{name}" for name in names if not _LOGS_AND_DRAFTS.fullmatch(name))
