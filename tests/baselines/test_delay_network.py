import numpy as np
import pytest
from scipy.signal import lfilter

from regimebench import Query, Trajectories, UsageError
from regimebench.baselines.forecasters.delay_network import DelayNetwork


def plain(values):
    return Trajectories(values, np.empty((*values.shape[:2], 0)))


def forecast(model, values, steps, sample=False):
    query = Query(plain(values), np.empty((len(values), steps, 0)), sample)
    return model.forecast(query, np.random.default_rng(0))


def test_it_learns_the_lozi_map_from_one_channel_and_stays_on_its_attractor():
    x = np.zeros((20, 350, 1))
    x[:, 1] = np.random.default_rng(0).uniform(0, 0.1, (20, 1))
    for t in range(2, 350):
        x[:, t] = 1 - 1.6 * np.abs(x[:, t - 1]) + 0.4 * x[:, t - 2]
    x = x[:, 50:]
    model = DelayNetwork(windows=(1, 2), widths=(8, 8), iterations=60)
    model.fit(plain(x[:10]), plain(x[10:15]), np.random.default_rng(0))
    ahead = forecast(model, x[15:], 1000)
    law = 1 - 1.6 * np.abs(ahead[:, 1:-1]) + 0.4 * ahead[:, :-2]
    assert model.window == 2
    assert np.median(np.abs(ahead[:, 2:] - law)) < 0.005
    assert ahead[:, 500:].std() == pytest.approx(x.std(), rel=0.05)


def test_it_learns_the_mean_and_the_noise_of_a_known_two_channel_process():
    kicks = np.random.default_rng(1).normal(0, [0.1, 0.3], (1000, 100, 2))
    x = 5 + lfilter([1], [1, -1.2, 0.6], kicks, axis=1)
    model = DelayNetwork(windows=2, widths=8, iterations=40)
    model.fit(plain(x[:50]), plain(x[50:80]), np.random.default_rng(0))
    guess, sample = (forecast(model, x, 1, sample)[:, 0] for sample in (False, True))
    exact = 5 + 1.2 * (x[:, -1] - 5) - 0.6 * (x[:, -2] - 5)
    assert (np.std(guess - exact, axis=0) < [0.03, 0.09]).all()
    assert np.std(sample - guess, axis=0) == pytest.approx([0.1, 0.3], rel=0.12)


def test_it_declines_many_channels():
    wide = plain(np.zeros((2, 50, 9)))
    assert not DelayNetwork().supports(wide)
    with pytest.raises(UsageError, match="at most 8 channels; got 9"):
        DelayNetwork().fit(wide, wide, np.random.default_rng(0))


@pytest.mark.parametrize("settings", [{"windows": ()}, {"widths": (4, 0)}, {"kicked": 2}])
def test_it_names_a_bad_setting(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        DelayNetwork(**settings)
