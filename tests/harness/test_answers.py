import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from regimebench import ModelError
from regimebench.harness import answers

CLEAN = "trajectory,step,value_0\n0,0,0.5\n0,1,-1e-3\n1,0,2\n1,1,NaN\n"
EXPECTED = np.array([[[0.5], [-1e-3]], [[2], [np.nan]]])


def read(text, reader=answers.read_forecast, shape=(2, 2, 1)):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answer.csv")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return reader(path, shape)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.upper().replace("VALUE_0", "Value.0"),
        '"","trajectory","step","value_0"\n"1",0,0,0.5\n"2",0,1,-0.001\n"3",1,0,2\n"4",1,1,NaN\n',
        'value_0,note,step,trajectory\nnan,"a, b",1.0,1e0\n"2",,0,1\n-1.0E-03,,1,0\n+.5,,0,0\n',
    ],
)
def test_files_as_other_programs_save_them_give_the_same_values(text):
    np.testing.assert_array_equal(read(text), EXPECTED)


@given(arrays(float, (3, 4, 2)), st.permutations(range(12)), st.permutations(range(4)))
def test_any_order_of_rows_and_columns_round_trips_every_bit(values, rows, columns):
    trajectory, step = np.indices((3, 4)).reshape(2, -1)
    frame = pd.DataFrame(values.reshape(12, 2), columns=["value_0", "value_1"])
    frame = frame.assign(trajectory=trajectory, step=step).iloc[rows, columns]
    text = frame.to_csv(na_rep="NaN", float_format="%.17g")
    np.testing.assert_array_equal(read(text, shape=(3, 4, 2)), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("step", "time"), "has no column 'step'"),
        (CLEAN.replace("value_0", "value_0,Value_0"), "more than one column 'value_0'"),
        (CLEAN.partition("\n")[2], "has no column 'trajectory'"),
        (CLEAN.replace("1,0,2\n", ""), "3 of the 4 rows.*trajectory 1, step 0"),
        (CLEAN + "\n0,1,7\n", "line 7: trajectory 0, step 1 appears a second time"),
        (CLEAN.replace("1,1,", "1,2,"), "line 5: step is 2; expected a whole number from 0 to 1"),
        (CLEAN.replace("1,1,", "1,0.5,"), "line 5: step is 0.5"),
        (CLEAN.replace("NaN", "NA"), "line 5: value_0 is 'NA', which is not a number"),
        (CLEAN.replace(",2\n", ",\n"), "line 4: value_0 is ''"),
        (CLEAN.replace("0.5", "0,5"), "line 2: it has 4 fields"),
        (
            CLEAN.replace(",", ";").replace("0.5", "1,250"),
            "line 2: value_0 is '1,250'.*decimal point",
        ),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_whatever_is_unclear_is_refused_with_file_line_and_cause(text, message):
    with pytest.raises(ModelError, match=rf"answer\.csv.*{message}"):
        read(text)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "answer.csv").open("wb") as file:
        file.truncate(answers.MAX_BYTES + 1)
    with pytest.raises(ModelError, match="larger than 256 MB"):
        answers.read_forecast(tmp_path / "answer.csv", (2, 2, 1))


def test_a_null_in_parquet_is_missing_and_two_answers_are_ambiguous(tmp_path):
    frame = pd.DataFrame({"trajectory": [0, 0], "step": [0, 1], "value_0": [1.0, None]})
    frame.to_parquet(tmp_path / "answer.parquet")
    with pytest.raises(ModelError, match="row 2: value_0 is missing"):
        answers.read_forecast(answers.find_answer(tmp_path), (1, 2, 1))
    frame.to_csv(tmp_path / "Answer.CSV")
    with pytest.raises(ModelError, match="Keep one"):
        answers.find_answer(tmp_path)


def test_thresholds_may_be_none_but_not_misspelt_or_repeated():
    header = "kind,parameter,state_0\n"
    assert read(header, answers.read_diagram, 1).thresholds == []
    (fold,) = read(header + '"Fold",0.25,0.5\n', answers.read_diagram, 1).thresholds
    assert (fold.kind, fold.parameter, list(fold.state)) == ("fold", 0.25, [0.5])
    with pytest.raises(ModelError, match="line 2: kind is 'flod'"):
        read(header + "flod,0.25,0.5\n", answers.read_diagram, 1)
    with pytest.raises(ModelError, match="line 3: this threshold appears a second time"):
        read(header + "fold,0.25,0.5\n" * 2, answers.read_diagram, 1)
