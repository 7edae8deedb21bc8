"""The tasks and the models that installed packages add, through entry points."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def installed(kind: Literal["tasks", "models"]) -> "dict[str, EntryPoint]":
    """Those of the group `regimebench.<kind>`, by name. None of them is loaded yet."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=f"regimebench.{kind}")}
