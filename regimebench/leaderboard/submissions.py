"""A submission: one entry's runs, and what its authors declare about it, in one file."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from regimebench.contract import UsageError, unknown
from regimebench.harness.evidence import bundle
from regimebench.harness.records import FILE_SCHEMA
from regimebench.harness.store import load_results, read_file, run_file, slug, to_frame
from regimebench.leaderboard.published import published_results
from regimebench.leaderboard.ranking import is_current
from regimebench.tasks.array_tables import write_parquet

_KEY = b"submission"
_MAX_MEGABYTES, _MAX_ROWS, _MAX_TEXT = 20, 100_000, 1000


@dataclass(frozen=True)
class Declaration:
    """What a file says about its entry, beside the runs.

    Attributes:
        model: The MODEL that `run` was given, if it can be written down.
        settings: Those that `run` was given.
        confirms: In a rerun, the digest of the file whose scores it confirmed.
    """

    model: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    authors: str = ""
    url: str = ""
    description: str = ""
    confirms: str = ""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "settings" and not (isinstance(value, str) and len(value) <= _MAX_TEXT):
                raise UsageError(f"{name} must be text of at most {_MAX_TEXT} characters.")
        if not isinstance(self.settings, dict):
            raise UsageError("settings must be a dictionary.")
        if self.url and not re.fullmatch(r"https?://\S+", self.url):
            raise UsageError(f"url must start with https:// and have no spaces; got {self.url!r}.")

    def to_json(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class Submission:
    """A file as it was read. `verification` says whether it can be believed."""

    path: Path
    runs: pd.DataFrame
    declared: Declaration

    @classmethod
    def read(cls, path: Path | str) -> "Submission":
        path = Path(path)
        if not path.is_file():
            raise UsageError(f"There is no file {str(path)!r}.")
        if path.stat().st_size > _MAX_MEGABYTES * 2**20:
            raise UsageError(f"{path} is larger than a submission may be, {_MAX_MEGABYTES} MB.")
        table = read_file(path, FILE_SCHEMA, _MAX_ROWS)
        try:
            if table is not None:
                declared = Declaration(**json.loads(table.schema.metadata[_KEY]))
                return cls(path, to_frame([table]), declared)
        except (KeyError, TypeError, json.JSONDecodeError):
            pass
        raise UsageError(
            f"{path} is damaged, has over {_MAX_ROWS:,} rows, or was not written by "
            "regimebench submit."
        )

    @property
    def name(self) -> str:
        return str(self.runs["model"].iloc[0])

    @property
    def rerun_path(self) -> Path:
        """Where a confirming rerun is kept."""
        return self.path.parent / "rerun" / self.path.name


def write_submission(runs: pd.DataFrame, results: Path, declared: Declaration, path: Path) -> None:
    """Write runs from a results folder. The paths of the files that the model read stay out."""
    write_parquet(bundle(runs, results).replace_schema_metadata({_KEY: declared.to_json()}), path)


def submit(
    name: str,
    results: Path | str = "results",
    out: Path | str | None = None,
    *,
    model: str | None = None,
    authors: str = "",
    url: str = "",
    description: str = "",
) -> Submission:
    """Write an entry's test runs on the public data, failed ones too, to one file.

    Args:
        name: What the leaderboard calls it.
        out: The file, or a folder for it; by default the folder `submissions`.
        model: How others can run it, as a MODEL; by default as it was run.
        url: Where its code or paper is.
    """
    runs = load_results(results)
    if name not in set(runs["model"]):
        raise unknown(f"model in {results}", name, sorted(set(runs["model"])))
    if name in set(published_results()["model"]):
        raise UsageError(f"{name!r} is already on the board. Run yours with another --name.")
    runs = runs[(runs["model"] == name) & (runs["split"] == "test") & is_current(runs)]
    if runs.empty:
        raise UsageError(f"{name!r} has no test run on the public data of today's tasks.")

    latest = next(runs.sort_values("finished_at", ascending=False).itertuples())
    stored = pq.read_schema(run_file(Path(results), latest)).metadata or {}
    asked = Declaration(**json.loads(stored.get(b"request", "{}")))
    declared = replace(
        asked, model=model or asked.model, authors=authors, url=url, description=description
    )
    path = Path(out or "submissions")
    path = path if path.suffix == ".parquet" else path / f"{slug(name)}.parquet"
    if path.exists() and (other := Submission.read(path).name) != name:
        raise UsageError(f"{path} holds the entry {other!r}. Choose another file with --out.")
    write_submission(runs, Path(results), declared, path)
    return Submission.read(path)
