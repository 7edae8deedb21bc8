import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from regimebench.leaderboard import uncertainty
from regimebench.leaderboard.uncertainty import TaskScores
from regimebench.metrics.pooling import Correlations
from regimebench.tasks.interface import points


def runs(by_seed_and_block):
    """A model whose score is a mean over blocks, with its exact leave-one-out replicates."""
    blocks, totals = by_seed_and_block.shape[1], by_seed_and_block.sum(axis=1, keepdims=True)
    return totals[:, 0] / blocks, list((totals - by_seed_and_block) / (blocks - 1))


def test_with_one_source_of_noise_the_interval_is_students():
    values = np.random.default_rng(0).normal(50, 5, 8)
    expected = stats.ttest_1samp(values, 0).confidence_interval().high - values.mean()
    for table in np.tile(values, (3, 1)), np.tile(values[:, None], (1, 16)):
        assert uncertainty.means([TaskScores.of([runs(table)])])[1] == pytest.approx([expected])


@pytest.mark.parametrize(("by_seed", "by_block", "seeds"), [(3, 1, 5), (1, 8, 5), (2, 4, 3)])
def test_intervals_cover_the_true_score_and_difference_95_times_in_100(by_seed, by_block, seeds):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1500):
        tasks = []
        for _ in range(2):
            hardness = rng.normal(0, 10, 16)
            own = rng.normal(0, by_seed, (2, seeds, 1)) + rng.normal(0, by_block, (2, 1, 16))
            tasks.append(
                TaskScores.of([runs(60 + hardness + own[0]), runs(55 + hardness + own[1])])
            )
        (score, _), (margin, _) = uncertainty.means(tasks)
        difference, paired = (matrix[0, 1] for matrix in uncertainty.differences(tasks))
        covered.append([abs(score - 60) < margin, abs(difference - 5) < paired])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)


def test_intervals_cover_a_climate_score_which_is_no_mean_over_blocks():
    """The truth and the model are noisy oscillators, whose periods differ."""
    rng, found = np.random.default_rng(0), []

    def series(pull):
        return lfilter([1], [1, -pull, 0.95], rng.standard_normal((64, 500)), axis=1)[:, 200:]

    kept = [np.flatnonzero(np.arange(64) % 16 != left_out) for left_out in (None, *range(16))]

    def curves(runs):
        correlations = Correlations(runs, 100)
        return np.array([correlations.pooled(rows)[1:] for rows in kept])

    for _ in range(150):
        truth, models = curves(series(1.85)), [curves(series(1.87)) for _ in range(3)]
        mismatches = np.sqrt(np.mean((np.array(models) - truth) ** 2, axis=2))
        table = np.vectorize(points)(mismatches, 1, 0.01)
        scores, replicates = table[:, 0], table[:, 1:]
        found.append(np.ravel(uncertainty.means([TaskScores.of([(scores, replicates)])])))
    means, margins = np.transpose(found)
    assert np.mean(np.abs(means - means.mean()) < margins) > 0.91
    assert np.median(margins) < 1.6 * 1.96 * means.std()
