"""The baselines' results, which ship with the package."""

from pathlib import Path

import pandas as pd

from regimebench.harness.store import load_results

PUBLISHED = Path(__file__).with_name("published.parquet")


def published_results() -> pd.DataFrame:
    """The baselines' measured results, in the columns of `load_results`."""
    return load_results(PUBLISHED)
