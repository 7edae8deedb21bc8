import resource
import shutil
import signal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regimebench import UsageError, load_evidence, load_results
from regimebench.tasks.array_tables import write_file


@pytest.fixture
def files(evaluate):
    evaluate("persistence", seeds=2, in_process=True)
    return sorted(Path("results").rglob("*.parquet"))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    column = pq.read_metadata(path).row_group(0).column(6)
    content[column.dictionary_page_offset + 40] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: pq.write_table(pa.table({"a": [1]}), path),
        flip_a_byte,
    ],
)
def test_a_damaged_file_is_named_the_rest_load_and_it_is_run_again(files, evaluate, damage):
    damage(files[0])
    with pytest.warns(UserWarning, match=files[0].name):
        assert set(load_results()["seed"]) == {1}
    with pytest.warns(UserWarning, match="damaged"):
        evaluate("persistence", in_process=True)
    assert set(load_results()["seed"]) == {0, 1}


def test_a_newer_format_says_to_upgrade(files):
    pq.write_table(pa.table({"format_version": [2], "other": ["columns"]}), files[0])
    with pytest.raises(UsageError, match="Upgrade regimebench"):
        load_results()


def test_a_copied_file_counts_once(files):
    before = len(load_results())
    shutil.copy(files[0], files[0].with_name("copy.parquet"))
    assert len(load_results()) == before


def test_a_name_is_text_and_never_a_path(evaluate, project):
    for name in ("../x", "../X", "[red]=1+1 <b>"):
        evaluate("persistence", name=name, in_process=True)
    assert set(load_results()["model"]) == {"../x", "../X", "[red]=1+1 <b>"}
    assert {path.parent.parent.name for path in project.folder.rglob("*.parquet")} == {"runs"}


def test_a_folder_that_cannot_be_written_is_refused_before_the_model_runs(project, evaluate):
    Path("results").touch()
    with pytest.raises(UsageError, match=r"Cannot write.*results"):
        evaluate(project.model())
    assert project.fits == 0


def test_running_out_of_space_keeps_the_old_file_and_leaves_no_piece(tmp_path):
    write_file(tmp_path / "a", b"old")
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(UsageError, match="Cannot write"):
            write_file(tmp_path / "a", bytes(10_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_result_of_format_1_still_opens_whole():
    folder = Path(__file__).with_name("format-1")
    stored, frame = pq.read_table(next(folder.rglob("*.parquet"))), load_results(folder)
    assert set(stored.column_names) - set(frame) == {"evidence"}
    assert frame["value"].tolist() == stored["value"].to_pylist()
    assert load_evidence("continuation", "equilibrium-paper", results=folder)[
        "1/may/thresholds"
    ].shape == (2, 3)
