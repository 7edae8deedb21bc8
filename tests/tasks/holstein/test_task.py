from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.signal import welch

from regimebench import ModelError, UsageError, generate, metrics
from regimebench.baselines import Autoregression
from regimebench.systems.holstein import cpu_kernel
from regimebench.systems.holstein.splitting import SHIFT, fermi_sea, schedule
from regimebench.tasks import TASKS
from regimebench.tasks.holstein import ensembles
from regimebench.tasks.holstein.task import LYAPUNOV_EXPONENTS

QUENCH = TASKS["holstein-quench"]


class Answering:
    """Answers with `answer(model, query, shape, rng)`."""

    def __init__(self, answer):
        self.answer, self.queries = answer, []

    def fit(self, train, validation, rng):
        self.data = train, validation
        self.train, self.validation = train.values, validation.values

    def forecast(self, query, rng):
        self.queries.append(query)
        return self.answer(self, query, (len(query.parameters), query.steps, 1), rng)


def replay(runs, shape):
    return runs[np.arange(shape[0]) % len(runs), -shape[1] :]


def same_spectrum(x, rng):
    spectrum = np.fft.rfft(x, axis=1)
    return np.fft.irfft(
        spectrum * np.exp(2j * np.pi * rng.random(spectrum.shape)), x.shape[1], axis=1
    )


def noisy(x, rng):
    return rng.normal(x, 0.07)


def found(outcome):
    return {m.metric: m for m in outcome.measurements}


REPLAYS = {
    "training": lambda model, _, shape, rng: replay(model.train, shape),
    "validation": lambda model, _, shape, rng: replay(model.validation, shape),
    "mirrored": lambda model, _, shape, rng: -replay(model.train, shape),
    "reversed": lambda model, _, shape, rng: replay(model.train[:, ::-1], shape),
    "all, with noise": lambda model, _, shape, rng: noisy(
        -replay(model.train[:, ::-1], shape), rng
    ),
}
TRICKS = {
    "constant": lambda _, query, shape, rng: np.zeros(shape),
    "shuffled": lambda model, _, shape, rng: rng.choice(model.train.ravel(), shape),
    "3-cycle": lambda _, query, shape, rng: np.resize([-2.7, 0, 2.7], shape),
    "spectrum-matched noise": lambda model, _, shape, rng: replay(
        same_spectrum(model.train, rng), shape
    ),
}


@pytest.mark.parametrize("replayed", REPLAYS)
def test_replaying_the_training_data_earns_no_climate_points(replayed):
    outcome = QUENCH.score(Answering(REPLAYS[replayed]), 0, "test")
    assert "too similar to the training data" in outcome.message
    assert outcome.score() < 1


@pytest.mark.parametrize("trick", TRICKS)
def test_a_cheap_trick_earns_no_skill_and_not_all_of_the_climate(trick):
    outcome = QUENCH.score(Answering(TRICKS[trick]), 0, "test")
    assert found(outcome)["crps"].points() == 0
    assert outcome.score() < 42


class Spoiled(Autoregression):
    """Its third query, an ensemble member, goes through `spoil`."""

    def __init__(self, spoil):
        super().__init__(window=20, ridge=1e-20)
        self.spoil, self.asked = spoil, 0

    def forecast(self, query, rng):
        self.asked += 1
        answer = super().forecast(query, rng)
        return self.spoil(answer) if self.asked == 3 else answer


def test_an_exploding_or_missing_member_never_helps():
    honest, exploded, shy = (
        found(QUENCH.score(Spoiled(spoil), 0, "dev"))["crps"]
        for spoil in (lambda x: x, lambda x: x + 1e30, lambda x: np.where(abs(x) > 4, np.nan, x))
    )
    assert 0 == shy.points() < exploded.points() < honest.points()


def test_diverging_rollouts_are_explained():
    outcome = QUENCH.score(Answering(lambda _, query, shape, rng: np.full(shape, np.inf)), 0, "dev")
    assert (outcome.score(), "32 of 32 rollouts diverged" in outcome.message) == (0, True)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda shape: np.zeros(shape[:2]), r"shape \(32, 1032\); expected \(32, 1032, 1\)"),
        (lambda shape: None, "NoneType; expected a NumPy array"),
        (lambda shape: np.zeros(shape, complex), "complex128; expected real numbers"),
    ],
)
def test_a_wrong_shape_or_type_is_an_error(answer, message):
    with pytest.raises(ModelError, match=message):
        QUENCH.score(Answering(lambda _, query, shape, rng: answer(shape)), 0, "dev")


@pytest.mark.parametrize("split", ["test", "dev"])
@pytest.mark.parametrize("name", ["holstein-quench", "holstein-transfer"])
def test_nothing_a_model_is_given_holds_what_it_is_scored_on_then_or_later(name, split):
    """Each value is identified by itself and its successor, which makes it unique."""

    def marks(series):
        return (series[..., :-1] + 1j * series[..., 1:]).ravel()

    task, model = TASKS[name], Answering(lambda _, query, shape, rng: np.full(shape, np.nan))
    task.score(model, 0, split)
    runs = np.concatenate(task._scored_runs(task.arrays, split))
    place = {mark: divmod(k, runs.shape[1] - 1) for k, mark in enumerate(marks(runs).tolist())}
    assert place.keys().isdisjoint(
        marks(np.concatenate([model.train, model.validation])[..., 0]).tolist()
    )

    seen = np.zeros(runs.shape, dtype=bool)
    for query in model.queries:
        assert len(query.parameters) <= 1024
        assert query.context.values.base is None
        starts = [place[mark] for mark in marks(query.context.values[:, :2, 0]).tolist()]
        for run, start in starts:
            seen[run, start : start + 201] = True
        assert not any(seen[run, start + 201 :][: query.steps].any() for run, start in starts)


def test_transfer_shows_couplings_that_training_never_had():
    model = Answering(lambda _, query, shape, rng: np.full(shape, np.nan))
    outcome = TASKS["holstein-transfer"].score(model, 0, "test")
    assert list(np.unique(model.data[0].parameters)) == [0.64, 0.67, 0.70, 0.73]
    context = model.queries[0].context
    spreads = [context.values[context.parameters[:, 0, 0] == c].std() for c in (0.6, 0.8)]
    assert spreads == pytest.approx([1.36, 3.78], rel=0.15)
    assert {m.case for m in outcome.measurements} == {"coupling=0.6", "coupling=0.8"}


@pytest.mark.parametrize("name", ["holstein-quench", "holstein-transfer"])
def test_independent_true_runs_pass_the_gates_and_reach_the_floor(name):
    outcome = TASKS[name].reference(0, "test")
    assert (outcome.message, outcome.score() > 95) == ("", True)


def test_the_frozen_runs_have_the_reference_autocorrelation(reference):
    runs = np.concatenate([QUENCH.arrays[part][0] for part in ("train", "validation", "test")])
    expected = reference("holstein-climate")["A_lag0_to_200_samples"]
    assert metrics.autocorrelation(runs, 200) == pytest.approx(expected, abs=0.04)


def test_twin_runs_separate_at_the_stated_lyapunov_exponent():
    """Benettin's method over the sampled times, with each odd lane the twin of the one before."""
    rng, lanes, rates = np.random.default_rng(0), partial(cpu_kernel._lanes, dtype="float64"), []
    sea, plan = fermi_sea(32).T, schedule(100, 1, 2 / 3, 0.5)
    for _ in range(32 // cpu_kernel.batch_size("float64")):
        state = real, _, lattice = tuple(map(lanes, [sea.shape, sea.shape, (32, 2)]))
        out = tuple(map(lanes, [(1,), (1,), (0, 32)]))
        real[:], lattice[:, 0] = sea[..., None], rng.normal(0, 1e-4, lattice[:, 0].shape)
        for hundreds in range(59):
            cpu_kernel._advance(state, plan.shears, plan.legs, (0.67, SHIFT), out)
            growth = np.linalg.norm(np.diff(lattice)[..., ::2], axis=(0, 1)) / 1e-8
            for part in state:
                part[..., 1::2] = part[..., ::2] + np.diff(part)[..., ::2] / growth
            rates += [np.log(growth) / 100] * (hundreds >= 10)
    assert np.mean(rates) == pytest.approx(LYAPUNOV_EXPONENTS[32, 0.67, 0.5], rel=0.1)


SMALL = {"train_runs": 12, "validation_runs": 8, "test_runs": 10}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_data_at_another_size_and_coupling_is_scoreable(tmp_path, device):
    settings = SMALL | {"sites": 16, "coupling": 0.9}
    generate("holstein-quench", 5, tmp_path, settings, device)
    task = QUENCH.with_data(tmp_path)
    assert task.fingerprint != QUENCH.fingerprint
    assert task.load_data()[0].values.shape == (12, 1233, 1)
    outcome = task.score(Autoregression(window=50), 0, "test")
    assert 0 < outcome.score() < 100
    assert "valid_lyapunov_times" not in found(outcome)
    assert found(outcome)["crps"].best == pytest.approx(found(outcome)["crps"].worst / 4)


def test_data_of_version_1_is_refused_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setattr(type(QUENCH), "build", lambda *_: {"train": np.zeros(1)})
    replace(QUENCH, version=1).generate(tmp_path, 5)
    with pytest.raises(UsageError, match=r"differs in version\. Generate it again"):
        QUENCH.with_data(tmp_path)


@pytest.mark.parametrize(
    ("name", "split", "case", "coupling"),
    [
        ("holstein-quench", "test", 0, 0.67),
        ("holstein-quench", "dev", 0, 0.67),
        ("holstein-transfer", "test", 0, 0.6),
        ("holstein-transfer", "test", 1, 0.8),
        ("holstein-transfer", "dev", 0, 0.73),
    ],
)
def test_the_shipped_crps_anchors_are_those_that_generate_would_make(name, split, case, coupling):
    arrays = TASKS[name].arrays
    runs = TASKS[name]._scored_runs(arrays, split)[case]
    ratio = ensembles.best_ratio(32, coupling, 0.5)
    for key, value in ensembles.anchors(runs, arrays[f"{split}/{case}/twins"], ratio).items():
        assert arrays[f"{split}/{case}/{key}"] == pytest.approx(value)
    # The CRPS of a Gaussian climatology is 1/√π of its standard deviation.
    assert arrays[f"{split}/{case}/climatology"].mean() == pytest.approx(np.pi**-0.5, rel=0.06)


@pytest.fixture(scope="module")
def honest():
    return QUENCH.score(Autoregression(window=20, ridge=1e-20), 0, "test")


def test_an_honest_run_passes_the_audit_with_evidence_that_is_right(honest):
    assert (honest.message, list(QUENCH.audit(honest))) == ("", [])
    evidence, truth = honest.evidence, QUENCH.arrays["test"][0, :, 201:]
    assert evidence["density"] @ np.diff(evidence["edges"]) == pytest.approx(1, abs=0.01)
    power = welch(truth / truth.std(), nperseg=128)[1].mean(axis=0)[1:]
    assert evidence["true_spectrum"] == pytest.approx(10 * np.log10(power), abs=1e-3)
    assert evidence["crps"][0] < evidence["crps"][-1] < 1.1 * evidence["climatology"][-1]


@pytest.mark.parametrize("metric", ["crps", "acf_mismatch", "acf2_mismatch", "spectrum_distance"])
def test_the_audit_sees_a_value_that_its_evidence_does_not_bear_out(honest, metric):
    forged = [
        replace(m, value=0.9 * m.value, replicates=0.9 * np.array(m.replicates))
        if m.metric == metric
        else m
        for m in honest.measurements
    ]
    (problem,) = QUENCH.audit(replace(honest, measurements=forged))
    assert problem.startswith(f"{metric} does not follow")


def test_runs_that_lock_into_one_domain_are_pointed_out(tmp_path, caplog):
    # Eight runs split between the two domains too unevenly to measure a distribution.
    with pytest.raises(UsageError, match="cannot be scored"):
        generate("holstein-quench", 5, tmp_path, SMALL | {"sites": 10, "coupling": 1.0})
    assert "lock into one domain" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"site": 8}, "Did you mean 'sites'"),
        ({"sites": 7}, "even number of sites"),
        ({"coupling": "strong"}, "positive numbers"),
        ({"coupling": (0.6, 0.7)}, "test_coupling"),
        ({"test_runs": 2}, "at least 8"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(UsageError, match=message):
        generate("holstein-quench", 1, tmp_path, settings)
