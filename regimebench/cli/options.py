"""The options and the exit statuses that commands share, and how their values are read."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from regimebench.contract import UsageError

FAILED, REFUSED, WAITING = 1, 2, 3
RESULTS = Path("results")
MODEL_HELP = (
    "A baseline, file.py:Class, package.module:Class, exec:COMMAND or files:DIR. "
    "For run, baselines stands for the quick ones."
)

Tasks = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATTERN",
        help="A name, a glob, a suite, file.toml, file.py:name or a data file. Repeatable.",
    ),
]
Results = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Your runs; by default results, if it exists.")
]
Store = Annotated[Path, typer.Option(metavar="DIR", help="Where runs and built tasks are kept.")]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="Data from generate.")]
Reuse = Annotated[
    bool, typer.Option("--reuse", help="Keep finished runs: you vouch that nothing has changed.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. Repeatable.")
]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Kill a run after this long.")
]
InProcess = Annotated[
    bool, typer.Option("--in-process", help="No workers: for a debugger, or for Windows.")
]


def _value(text: str) -> Any:
    """A Python literal, true, false or null if it can be, and else text."""
    words = {"true": "True", "false": "False", "null": "None"}
    try:
        return ast.literal_eval(words.get(text.strip().lower(), text))
    except (ValueError, SyntaxError):
        return text


def _pairs(option: str, pairs: list[str] | None) -> Iterator[tuple[str, str]]:
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals:
            raise UsageError(f"{option} takes KEY=VALUE; got {pair!r}.")
        yield key.strip(), text


def read_settings(pairs: list[str] | None) -> dict[str, Any]:
    return {key: _value(text) for key, text in _pairs("--set", pairs)}


def setting_word(key: str, value: Any) -> str:
    """What `read_settings` reads back as this setting."""
    plain = isinstance(value, str) and _value(value) == value
    return f"{key}={value if plain else repr(value)}"


def read_space(pairs: list[str]) -> dict[str, Any]:
    """`A,B,C` as a list of choices, and `LOW..HIGH` as a range."""
    space: dict[str, Any] = {}
    for key, text in _pairs("--try", pairs):
        ends = tuple(_value(end) for end in text.split(".."))
        if len(ends) == 2 and all(isinstance(end, int | float) for end in ends):
            space[key] = ends
        elif isinstance(whole := _value(f"[{text}]"), list):
            space[key] = whole
        else:
            space[key] = [_value(choice) for choice in text.split(",")]
    return space


def mark(failed: bool) -> Text:
    return Text("FAIL ", "bold red") if failed else Text("ok   ", "green")
