"""The two kinds of error whose message is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class UsageError(ValueError):
    """A request or an input that cannot be honoured. The message says what to change."""


class ModelError(Exception):
    """A model answered in a way that the contract forbids."""


def unknown(kind: str, name: str, known: Iterable[str], hint: str = "") -> UsageError:
    """The error for a misspelt name, with the nearest valid one."""
    names = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.4)
    suggestion = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names.values())}." if names else " There are none."
    return UsageError(f"Unknown {kind} {name!r}.{suggestion}{listing} {hint}".rstrip())


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number, at least {least}; got {value!r}.")
