import re

import numpy as np
import pandas as pd
import pytest

from regimebench import UsageError, reproduce
from regimebench.papers.reservoir import spikes


def preview(paper, folder, labels):
    """The numbers of a quick run, once its page is known to show every figure."""
    numbers = reproduce(paper, folder, quick=True)
    page = (folder / paper / "index.html").read_text()
    assert re.findall(r'<img src="figure-(\w+).png"', page) == labels
    assert "preview" in page
    for link in re.findall(r'(?:src|href)="([^"]+)"', page):
        assert (folder / paper / link).stat().st_size > 100
    written = pd.read_csv(folder / paper / "numbers.csv")
    assert written["ours"].tolist() == pytest.approx(numbers["ours"].tolist(), nan_ok=True)
    return numbers.set_index("quantity")


def test_the_spikes_at_the_ulam_point_are_the_known_ones():
    assert spikes(2) == pytest.approx([0.73562, 1.38629], abs=1e-5)
    assert spikes(3) == pytest.approx([0.69972, 0.75586, 0.89518, 1.38629], abs=1e-5)


def test_the_reservoir_paper(tmp_path):
    ours = preview("reservoir", tmp_path, list("1234567"))["ours"]
    assert ours["Onset of period 3"] == pytest.approx(1 + 8**0.5, abs=5e-3)
    assert ours["Mean exponent there"] == pytest.approx(np.log(2), abs=0.06)
    assert ours["Skew at μ = 3.7, N = 30"] < -0.5
    hidden, output = np.abs(ours.filter(like="Largest FTLE") - np.log(4))
    assert output < 0.05 < hidden


def test_the_einn_paper(tmp_path):
    numbers = preview("einn", tmp_path, list("2345"))
    folds = numbers.loc[["scheffer: r₁", "scheffer: r₂"]]
    assert folds["exact"].tolist() == pytest.approx([1.7872302002, 2.6043651707], abs=1e-9)
    assert numbers["ours"].tolist() == pytest.approx(numbers["exact"].tolist(), abs=0.03)


def test_the_transformer_paper(tmp_path):
    ours = preview("transformer", tmp_path, [*"2345", "window"])["ours"]
    assert ours.filter(like="straight line").item() < 1e-5
    # Even an untrained network is about as good as persistence, whose MSE is 0.08.
    assert ours.filter(like="T = ").between(0.03, 0.3).tolist() == [True] * 3


def test_an_unknown_paper_or_an_unwritable_folder_is_refused_at_once(tmp_path):
    with pytest.raises(UsageError, match="Did you mean 'reservoir'"):
        reproduce("resevoir", tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="Cannot write"):
        reproduce("transformer", tmp_path / "file")
