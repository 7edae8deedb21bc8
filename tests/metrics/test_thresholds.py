from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from regimebench import Threshold, UsageError, metrics

RANGE, BOX = (0, 10), [(0, 2)]


def folds(*parameters, state=1.0):
    return [Threshold("fold", parameter, state) for parameter in parameters]


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        (folds(3, 7), 1e-8),
        (folds(3.001, 7.1), 1e-3),
        (folds(3), 1e-4),
        (folds(3, 3, 7, 7), 1e-4),
        (folds(3, 7.21), 1e-8 ** (1 / 3)),
        (folds(3, np.nan), 1e-8 ** (1 / 3)),
        (folds(3, 7, state=1.21), 1),
        ([Threshold("hopf", 3, 1), Threshold("hopf", 7, 1)], 1),
        ([*folds(3, 7), Threshold("branch_point", 5, 1)], 1e-8),
        ([], 1),
    ],
)
def test_errors_follow_the_rules(predicted, expected):
    assert metrics.threshold_error(predicted, folds(3, 7), RANGE, BOX) == pytest.approx(
        expected, rel=1e-6
    )


def test_two_rough_matches_beat_one_exact_one():
    matching = metrics.match_thresholds(folds(5, 4.85), folds(5, 5.15), RANGE, BOX)
    assert (matching.missed, matching.spurious) == (0, 0)


@given(*[st.lists(st.floats(5, 5.5), min_size=4, max_size=4)] * 2)
def test_the_assignment_is_the_best_of_all_permutations(ours, true):
    def quality(order):
        errors = np.maximum(abs(np.array(order) - true) / 10, 1e-8)
        return -np.sum(errors <= 0.02), np.log(errors[errors <= 0.02]).sum()

    count, total = min(map(quality, permutations(ours)))
    errors = metrics.match_thresholds(folds(*ours), folds(*true), RANGE, BOX).parameter_errors
    assert (len(errors), np.log(errors).sum()) == (-count, pytest.approx(total))


CROWD = st.lists(
    st.builds(
        Threshold,
        st.sampled_from(["fold", "hopf"]),
        st.floats(5, 5.6) | st.sampled_from([5, 5.2, 5.4]),
        st.floats(1, 1.4),
    ),
    max_size=25,
)


@given(CROWD, CROWD)
def test_crowds_are_paired_as_by_a_table_of_all_pairs(ours, true):
    costs = np.zeros((len(ours), len(true)))
    for i, j in np.ndindex(costs.shape):
        a, b = ours[i], true[j]
        error = max(abs(a.parameter - b.parameter) / 10, 1e-8)
        if a.kind == b.kind and error <= 0.02 and abs(a.state - b.state) / 2 <= 0.1:
            costs[i, j] = np.log(error) - 1000
    chosen = costs[linear_sum_assignment(costs)]
    errors = metrics.match_thresholds(ours, true, RANGE, BOX).parameter_errors
    assert len(errors) == np.count_nonzero(chosen)
    assert np.log(errors).sum() == pytest.approx(np.sum(chosen[chosen < 0] + 1000), abs=1e-8)


@pytest.mark.parametrize(
    ("truth", "span"),
    [
        (folds(7), (0, np.inf)),
        (folds(7), np.ma.masked_equal([0, 999], 999)),
        (folds(np.nan), RANGE),
    ],
)
def test_a_range_or_a_truth_that_is_not_finite_is_refused(truth, span):
    with pytest.raises(UsageError, match="NaN or infinite"):
        metrics.threshold_error(folds(3), truth, span, BOX)
