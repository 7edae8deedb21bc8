import re
import subprocess
import sys
from pathlib import Path

import pytest

from regimebench import build_leaderboard, evaluate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SAMPLES = {
    f"{page.stem}-{k}": code
    for page in PAGES[1:]
    for k, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_code_sample_runs_and_prints(name, tmp_path):
    (tmp_path / "sample.py").write_text(SAMPLES[name])
    done = subprocess.run(
        [sys.executable, "sample.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, bool(done.stdout), ": error" in done.stderr) == (0, True, False), (
        done.stderr
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        target = page.parent / path
        assert target.exists(), path
        if heading:
            text = target.read_text().lower().replace(".", "")
            assert f"# {heading.replace('-', ' ')}\n" in text, heading


def test_the_readmes_model_gets_a_score(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    (tmp_path / "mine.py").write_text(code)
    runs = evaluate(f"{tmp_path}/mine.py:Mine", "holstein-quench", results=None, quiet=True)
    assert (runs["message"].iloc[0], runs["value"].iloc[0] > 30) == ("", True)


@pytest.mark.parametrize("page", ["README.md", "docs/baselines.md"])
def test_the_tables_of_scores_are_the_published_ones(page):
    scores = build_leaderboard(None).tasks.set_index(["model", "task"])["score"]
    tables = re.findall(r"^\| model \|.*?\n\n", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert tables
    for table in tables:
        header, _, *rows = (
            [cell.strip(" `") for cell in line.split("|")[1:-1]]
            for line in table.strip().splitlines()
        )
        for model, *cells in rows:
            assert cells == [
                f"{scores[model, t]:.1f}" if (model, t) in scores else "" for t in header[1:]
            ]
