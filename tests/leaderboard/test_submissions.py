import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regimebench import UsageError, build_leaderboard, evaluate, submit, verify
from regimebench.leaderboard.render.sheets import task_sheets
from regimebench.leaderboard.site import build_site
from regimebench.leaderboard.submissions.entry import Submission

NAME, TASK = "<b>mine</b> ../x", "equilibrium-paper"
HERE = {"in_process": True, "quiet": True}
MODEL = """
from pathlib import Path
from regimebench import Diagram, Threshold
from regimebench.baselines import Continuation

class Shifted:
    def __init__(self, factor=1):
        self.shift = factor * float(Path("shift.txt").read_text())

    def find_thresholds(self, system, rng):
        found = Continuation(starts=16).find_thresholds(system, rng).thresholds
        return Diagram([Threshold(t.kind, t.parameter + self.shift, t.state) for t in found])
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("author")
    (folder / "mine.py").write_text(MODEL)
    (folder / "shift.txt").write_text("1e-6")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        evaluate(f"{folder}/mine.py:Shifted", TASK, 2, {"factor": 10}, name=NAME, **HERE)
        evaluate("continuation", TASK, name="tuning", split="dev", **HERE)
        submit(NAME, authors="<script>x</script>", url='https://example.org/"x', description="a&b")
    return folder


@pytest.fixture
def file(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path("submissions/b-mine-b-x.parquet")


def rewrite(file, change=lambda runs: runs, **declared):
    table = pq.read_table(file)
    metadata = json.loads(table.schema.metadata[b"submission"]) | declared
    changed = pa.Table.from_pandas(change(table.to_pandas()), table.schema, preserve_index=False)
    pq.write_table(changed.replace_schema_metadata({"submission": json.dumps(metadata)}), file)


def setting(column, value, where="seed >= 0"):
    return lambda runs: runs.assign(**{column: runs[column].mask(runs.eval(where), value)})


def entry():
    (sheet,) = task_sheets(build_leaderboard(None, NAME, TASK, "submissions"))
    return sheet.rows[0]


def test_an_honest_file_passes_and_names_no_folder_of_its_author(file, original):
    rewrite(file)
    verdict = verify(file)
    assert (verdict.problems, len(verdict.notes)) == ([], 2)
    assert "lacks equilibrium-catalogue" in verdict.notes[1]
    table = pq.read_table(original / file)
    assert str(original) not in f"{table.to_pylist()}{table.schema.metadata}"
    declared = Submission.read(file).declared
    assert (declared.model, declared.settings) == ("mine.py:Shifted", {"factor": 10})


CHANGES = {
    "its values give": setting("value", 99.0, "metric == 'score'"),
    "points do not follow": setting("points", 99.0, "weight > 0"),
    "anchors or weights": setting("best", 1e-3, "weight > 0"),
    "error is negative": setting("value", -1.0, "weight > 0"),
    "none left out": lambda runs: runs.query("seed == 1"),
    "ranked metrics must be": lambda runs: runs.query("weight == 0"),
    "each metric once": setting("seed", 0),
    "another version or other data": setting("task_fingerprint", "0" * 16),
    "no task 'x'": setting("task", "x"),
    "differs in model_fingerprint": setting("model_fingerprint", "x", "seed == 1"),
    "no published entry's": setting("model", "lstm"),
    "test runs on the public data": setting("split", "dev"),
    "and score 0": setting("status", "error"),
    "have gaps: model": setting("model", None, "seed == 1"),
    "replicates are incomplete": lambda runs: runs.assign(replicates=runs["replicates"].str[1:]),
    "its replicates are": lambda runs: runs.assign(replicates=runs["replicates"].str[:0]),
    "cannot be drawn": lambda runs: runs.assign(evidence=runs["evidence"].str[:1]),
}


@pytest.mark.parametrize("problem", CHANGES)
def test_an_altered_or_partial_file_fails_and_says_why(file, problem):
    rewrite(file, CHANGES[problem])
    assert problem in " ".join(verify(file).problems)


def test_a_failed_run_can_be_submitted_but_not_dropped(file):
    evaluate("mine.py:Shifted", TASK, 3, {"factor": 10}, name=NAME, timeout=0.01, quiet=True)
    assert "on 3 seeds, 1 failed" in verify(submit(NAME).path).notes[0]


def test_a_file_that_fails_keeps_the_board_from_being_built(file):
    rewrite(file, CHANGES["its values give"])
    with pytest.raises(UsageError, match="does not pass verify"):
        entry()


@given(st.data())
def test_a_damaged_file_is_refused_or_reads_the_same(original, data):
    whole = original / "submissions/b-mine-b-x.parquet"
    content = bytearray(whole.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    (damaged := original / "damaged.parquet").write_bytes(content[:place] + content[place + 1 :])
    try:
        values = Submission.read(damaged).runs["value"]
    except UsageError as error:
        assert "damaged" in str(error)  # noqa: PT017
    else:
        np.testing.assert_array_equal(values, Submission.read(whole).runs["value"])


def test_a_rerun_marks_the_entry_until_its_file_changes(file):
    assert entry().marks == "†"
    assert verify(file, rerun=True, in_process=True).problems == []
    assert (entry().marks, entry().seeds) == ("‡", 2)
    submit(NAME, description="Another claim.")
    assert entry().marks == "†"


def test_a_rerun_that_scores_less_fails_and_marks_nothing(file):
    Path("shift.txt").write_text("1e-4")
    (problem,) = verify(file, rerun=True).problems
    assert ("differ by more" in problem, entry().marks) == (True, "†")


@pytest.mark.parametrize("model", ["exec:touch x.py:y", "os:getcwd", "../a.py:A", "/a.py:A", ""])
def test_a_file_cannot_make_a_rerun_start_just_anything(file, model):
    rewrite(file, model=model)
    with pytest.raises(UsageError, match="--model"):
        verify(file, rerun=True)


def test_the_site_shows_a_submission_with_its_evidence_and_its_text_as_text(file):
    index = build_site(build_leaderboard(None, NAME, TASK, "submissions"), "site")
    page = next(index.parent.glob("model-*.html")).read_text()
    for text in (
        "self-reported",
        "&lt;script&gt;x",
        "example.org/&#34;x",
        "a&amp;b",
        "data-charts",
    ):
        assert text in page


def test_submit_refuses_what_could_not_be_ranked_or_would_be_lost(file):
    shutil.copy("shift.txt", "other.parquet")
    for message, name, options in (
        ("Did you mean 'tuning'", "tunin", {}),
        ("no test run", "tuning", {}),
        ("url must start", NAME, {"url": "javascript:alert(1)"}),
        ("not written by", NAME, {"out": "other.parquet"}),
    ):
        with pytest.raises(UsageError, match=message):
            submit(name, **options)
    assert Path("other.parquet").read_text() == "1e-6"


def test_a_submission_is_ranked_on_seeds_0_to_4_and_on_nothing_less(file):
    assert (entry().rank, entry().seeds) == ("–", 2)
    assert "unranked" in verify(file).notes[0]
    options = {"name": NAME, "quiet": True, "reuse": True}
    evaluate("mine.py:Shifted", TASK, 5, {"factor": 10}, in_process=True, **options)
    evaluate("mine.py:Shifted", TASK, 6, {"factor": 10}, timeout=0.01, **options)
    assert submit(NAME).declared.description == "a&b"
    assert (entry().rank, entry().seeds, entry().marks) == ("1", 5, "†")


def test_submit_drops_no_run_of_an_earlier_file(file):
    before = file.read_bytes()
    Path("shift.txt").write_text("1e-5")
    evaluate("mine.py:Shifted", TASK, 1, {"factor": 10}, name=NAME, **HERE)
    with pytest.raises(UsageError, match=f"lacks, on {TASK}"):
        submit(NAME)
    assert file.read_bytes() == before


def test_a_file_in_a_subfolder_is_on_the_board_and_a_stray_one_is_named(file):
    (folder := Path("submissions/our lab")).mkdir()
    file.rename(moved := folder / "entry.PARQUET")
    Path("submissions/other.zip").touch()
    with pytest.warns(UserWarning, match="other.zip"):
        assert entry().marks == "†"
    Path("submissions/other.zip").unlink()
    folder.rename("submissions/rerun")
    with pytest.raises(UsageError, match=f"{moved.name} is no rerun"):
        entry()


@pytest.mark.parametrize(
    "name",
    [
        *(
            "lstm ",
            "LSTM",
            "Istm",
            "l\u0455tm",
            "ｌｓｔｍ",
            "lstm_",
            "lstm (local)",
            "lstm[units=9]",
        ),
        *("AR ‡", "AR‡ 2", "AR*", "> AR", "A  R", "AR\u3164", "AR\u200b"),
    ],
)
def test_a_name_cannot_pass_for_a_baseline_or_for_a_mark(file, name):
    rewrite(file, setting("model", name))
    assert "Its name must" in " ".join(verify(file).problems)


@pytest.mark.parametrize("name", ["lstm-xl", "μ-net", "模型模型", "Mine[glob=a*b]", "Réseau 2"])
def test_an_honest_name_passes(file, name):
    rewrite(file, setting("model", name))
    assert verify(file).problems == []


def test_the_commands_exit_with_0_1_or_2(file):
    def status(*words):
        return subprocess.run([sys.executable, "-m", "regimebench", *words]).returncode

    assert status("submit", NAME) == 0
    rewrite(file, CHANGES["none left out"])
    assert (status("verify", file), status("verify", "mine.py")) == (1, 2)
