"""An entry: a model with the user's settings, under a name."""

import inspect
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from regimebench.baselines.registry import BASELINES
from regimebench.contract import UsageError, unknown
from regimebench.harness.models.fingerprints import steady_digest
from regimebench.harness.models.own_code import is_own
from regimebench.harness.models.programs import External
from regimebench.harness.models.sources import BuiltIn, Factory, Source
from regimebench.results.names import digest, file_digest
from regimebench.results.privacy import (
    HIDDEN,
    environment_secrets,
    public_settings,
    public_text,
    secrets_in,
)
from regimebench.tasks import Task
from regimebench.tasks.built import BuiltTask

Settings = Mapping[str, Any]


def _plain(settings: Settings) -> Any:
    """Settings as JSON holds them. Any other value becomes its type and a digest."""

    def other(value: Any) -> Any:
        if getattr(value, "shape", None) == ():
            return value.item()
        return (
            str(value)
            if isinstance(value, Path)
            else f"{type(value).__name__}#{steady_digest(value)[:8]}"
        )

    return json.loads(json.dumps(settings, sort_keys=True, default=other))


def settings_text(settings: Settings) -> str:
    """Settings as JSON, without secrets or the user's folders."""
    return json.dumps(public_settings(_plain(settings)), ensure_ascii=False)


@dataclass(frozen=True)
class Description:
    """What loading a model reveals.

    Attributes:
        attributes: The names that the model has, among them its methods.
        fingerprint: Its version: a digest of what identifies it, and of the user's settings.
        files: Its code and its declared files.
        accepted: Its settings; None if it takes any keyword.
    """

    name: str
    fingerprint: str
    files: tuple[Path, ...]
    attributes: frozenset[str]
    uses_equations: bool
    pretrained: bool
    accepted: tuple[str, ...] | None
    required: tuple[str, ...]
    presets: Mapping[str, Settings]
    has_baselines_presets: bool
    chosen: Settings

    def settings_for(self, task: Task) -> dict[str, Any]:
        """The presets that match the task, overridden by the user's recipe and settings."""
        settings: dict[str, Any] = {}
        # A user's logistic-map is not one of the tasks that the baselines' presets are for.
        presets = {} if self.has_baselines_presets and isinstance(task, BuiltTask) else self.presets
        for pattern, preset in presets.items():
            if fnmatchcase(task.name, pattern):
                settings |= preset
        settings |= self.chosen
        _check(self.name, settings, self.accepted, self.required)
        return settings

    def __getstate__(self) -> dict[str, Any]:
        """Settings leave a worker as text, since their classes may exist only there."""
        plain = _plain({"presets": list(self.presets.items()), "chosen": self.chosen})
        return vars(self) | {"presets": dict(plain["presets"]), "chosen": plain["chosen"]}


@dataclass(frozen=True)
class Entry:
    """A model as the user asked for it."""

    source: Source
    settings: Settings

    @property
    def request(self) -> str:
        """What it takes to run it again, but for its secrets, as JSON."""
        return settings_text({"model": self.source.text, "settings": self.settings})

    @property
    def secrets(self) -> list[str]:
        """The keys and passwords that the model is given, and so might print."""
        return [*secrets_in([self.source.text, _plain(self.settings)]), *environment_secrets()]

    @property
    def libraries(self) -> tuple[str, ...]:
        """The large ones that every run of it is known to import."""
        baseline = BASELINES.get(self.source.name) if isinstance(self.source, BuiltIn) else None
        return ("torch",) if baseline and baseline.needs in ("torch", "chronos") else ()

    @property
    def words(self) -> list[str]:
        """The pieces of text in its settings and its command, any of which may be a path."""
        quoted = re.findall(r'"([^"]+)"', json.dumps(_plain(self.settings), ensure_ascii=False))
        return quoted + (self.source.words if isinstance(self.source, External) else [])

    def describe(self) -> Description:
        """Load the model and look at it."""
        return self.load()[1]

    def load(self) -> tuple[Factory, Description]:
        """The class or factory, and its description. Unknown settings are refused here."""
        factory = self.source.load()
        if not callable(factory):
            raise UsageError(f"{self.source.name} is not a class, or a function that builds one.")
        chosen = dict(self.settings)
        recipes = getattr(factory, "recipes", {})
        if recipes and "recipe" in chosen:
            if (recipe := str(chosen.pop("recipe"))) not in recipes:
                raise unknown("recipe", recipe, recipes)
            chosen = recipes[recipe] | chosen

        parameters = inspect.signature(factory).parameters.values()
        named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        accepted = (*(p.name for p in named), *["recipe"] * bool(recipes))
        known = None if any(p.kind == p.VAR_KEYWORD for p in parameters) else accepted
        required = tuple(p.name for p in named if p.default is p.empty)
        is_class = isinstance(factory, type)
        _check(self.source.name or "the model", chosen, known, () if is_class else required)
        # Only a factory's product can say what it is.
        model = factory if is_class else factory(**chosen)

        identity, code = self.source.code()
        declared = _declared_files(model, list(code))
        installed = sorted(file_digest(path) for path in code if not is_own(path))
        # With their names, since a user's files, such as best.pt and last.pt, can swap contents.
        own = sorted((path.name, file_digest(path)) for path in (*filter(is_own, code), *declared))
        given = settings_text(self.settings)
        return factory, Description(
            name=self.source.name or type(model).__name__,
            fingerprint=digest(identity, given, *installed, *own),
            files=(*code, *declared),
            attributes=frozenset(dir(model)),
            uses_equations=bool(getattr(model, "uses_equations", False)),
            pretrained=bool(getattr(model, "pretrained", False)),
            accepted=known,
            required=required,
            presets=dict(getattr(factory, "presets", {})),
            has_baselines_presets=_presets_module(factory).startswith("regimebench.baselines."),
            chosen=chosen,
        )

    def default_name(self, description: Description) -> str:
        """The model's name with the user's settings, so that an ablation's variants stay apart."""
        values = json.loads(settings_text(self.settings))
        shown = [
            f"{key}={value if isinstance(value, str) else json.dumps(value)}"
            for key, value in values.items()
            if value != HIDDEN
        ]
        return public_text(description.name) + (f"[{','.join(shown)}]" if shown else "")


def _presets_module(factory: Factory) -> str:
    """The module of the class that it has its presets from."""
    owners = (kind for kind in getattr(factory, "__mro__", ()) if "presets" in vars(kind))
    return next((kind.__module__ for kind in owners), "")


def _check(
    model: str, settings: Settings, accepted: tuple[str, ...] | None, required: tuple[str, ...]
) -> None:
    for name in settings:
        if accepted is not None and name not in accepted:
            raise unknown(f"setting of {model}", name, accepted)
    for name in required:
        if name not in settings:
            raise UsageError(
                f"{model} needs the setting {name!r}. Give it with --set {name}=VALUE."
            )


def _declared_files(model: Any, code: list[Path]) -> list[Path]:
    """The `files` attribute: files or folders, from the working folder or beside the code."""
    declared = getattr(model, "files", ())
    if isinstance(declared, property):
        raise UsageError("files must be a class attribute: a list of paths.")
    files = []
    for name in [declared] if isinstance(declared, str | Path) else declared:
        places = {Path(name).absolute(), *(file.parent / name for file in code)}
        existing = sorted(place for place in places if place.exists())
        if not existing:
            raise UsageError(f"The model declares the file {str(name)!r}, which does not exist.")
        files += [
            path for place in existing for path in (place, *place.rglob("*")) if path.is_file()
        ]
    return files
