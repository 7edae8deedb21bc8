from collections import Counter

import numpy as np
import pytest

from regimebench import Diagram, ModelError, Threshold
from regimebench.baselines import Continuation
from regimebench.tasks import TASKS
from regimebench.tasks.equilibrium import catalogue
from regimebench.tasks.equilibrium.sampled import FAMILIES, draw_instance

PAPER, SPARSE = TASKS["equilibrium-paper"], TASKS["equilibrium-sparse"]


class Altered:
    """Each problem's true thresholds in turn, changed by `alter(index, thresholds, bounds)`."""

    def __init__(self, task, alter):
        known = task.family == "equilibrium"
        problems = task._problems(task.load_data(), "test") if known else task._problems("test")
        self.problems, self.alter = enumerate(problems), alter

    def find_thresholds(self, given, rng):
        index, problem = next(self.problems)
        return Diagram(self.alter(index, problem.true_diagram().thresholds, problem.bounds))

    infer_thresholds = find_thresholds


def score(task, alter):
    return task.score(Altered(task, alter), 0, "test")


def values(outcome):
    return {m.metric: m.value for m in outcome.measurements if not m.case}


@pytest.mark.parametrize("name", ["equilibrium-paper", "equilibrium-catalogue"])
def test_the_frozen_systems_and_points_are_the_reference_files(reference, name):
    problems = {problem["name"]: problem for problem in reference("equilibrium")["problems"]}
    task, rng = TASKS[name], np.random.default_rng(0)
    for key, system in task.load_data().items():
        problem = problems[key]
        assert system.box.tolist() == list(problem["state_box"].values())
        assert list(system.parameter_range) == problem["parameter_range"]
        *state, parameter = rng.uniform(*system.bounds.T)
        names = {k: float(v) for k, v in problem["fixed_parameters"].items()}
        names |= dict(zip(problem["variables"], state, strict=True))
        names |= {
            problem["bifurcation_parameter"]: parameter,
            "exp": np.exp,
            "tanh": np.tanh,
            "cosh": np.cosh,
        }
        expected = [eval(text, names) for text in problem["equations"].values()]
        assert system.residual(state, parameter) == pytest.approx(expected, rel=1e-12)

        frozen = catalogue.from_table(task.arrays[f"test/{key}/truth"])
        points = sorted(problem["special_points"], key=lambda point: float(point["parameter"]))
        assert [(point.kind, point.parameter) for point in frozen] == [
            (point["kind"], pytest.approx(float(point["parameter"]), rel=1e-12)) for point in points
        ]


def test_continuation_is_perfect_and_its_evaluations_are_counted():
    outcome = PAPER.score(Continuation(), 0, "dev")
    found = values(outcome)
    assert (outcome.score(), found["f1"], found["branch_stability"]) == (100, 1, 1)
    assert found["residual_evaluations"] > found["jacobian_evaluations"] > 3 * 256


def shotgun(index, truth, bounds):
    places = np.random.default_rng(index).uniform(*bounds.T, (300, len(bounds)))
    return [Threshold("fold", place[-1], place[:-1]) for place in places]


@pytest.mark.parametrize("task", [PAPER, SPARSE], ids=lambda task: task.name)
def test_duplicates_a_shotgun_and_silence_score_far_below_the_truth(task):
    assert score(task, lambda index, truth, bounds: truth).score() == pytest.approx(100)
    assert score(task, lambda index, truth, bounds: truth * 2).score() == pytest.approx(50)
    assert score(task, shotgun).score() < 1
    assert score(task, lambda index, truth, bounds: []).score() == 0


def test_nan_or_silence_on_hard_systems_is_worse_than_a_rough_answer():
    def on_the_first(change):
        return lambda index, truth, bounds: change(truth) if index == 0 else truth

    rough, silent, nan = (
        score(PAPER, on_the_first(change)).score()
        for change in (
            lambda truth: [Threshold("fold", t.parameter + 0.06, t.state) for t in truth],
            lambda truth: [],
            lambda truth: [Threshold("fold", np.nan, t.state) for t in truth],
        )
    )
    assert nan < silent < rough


def test_raising_on_one_system_misses_its_points_and_the_rest_count():
    outcome = score(PAPER, lambda index, truth, bounds: 1 / 0 if index == 1 else truth)
    assert outcome.score() == pytest.approx(100 * 4 / 6)
    assert "raised on 1 of 3 systems" in outcome.message
    assert "may: ZeroDivisionError" in outcome.message
    with pytest.raises(ZeroDivisionError):
        score(PAPER, lambda index, truth, bounds: 1 / 0)


def test_a_state_without_every_coordinate_is_an_error():
    with pytest.raises(ModelError, match=r"state has shape \(1,\); expected \(2,\)"):
        score(PAPER, lambda index, truth, bounds: [Threshold("fold", 1, 1)])


def test_predictions_in_the_margin_are_ignored():
    def with_edge(index, truth, bounds):
        return [*truth, Threshold("fold", 0.99, [0.5] * (len(bounds) - 1))]

    assert values(score(SPARSE, with_edge))["spurious"] == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_a_disguised_fold_is_still_a_zero_with_a_singular_jacobian(family):
    disguise, diagram = draw_instance(family, np.random.default_rng(1))
    assert len(diagram.thresholds) == FAMILIES[family][0]
    for fold in diagram.thresholds:
        z = np.append(fold.state, fold.parameter)
        steps = 1e-6 * np.eye(len(z))
        slopes = (disguise.residual(z + steps) - disguise.residual(z - steps)) / 2e-6
        assert abs(disguise.residual(z)).max() < 1e-11
        assert np.linalg.svd(slopes[:-1])[1].min() < 1e-6 < np.linalg.svd(slopes)[1].min()


@pytest.mark.parametrize(
    ("name", "count", "noise"), [("equilibrium-sparse", 64, 0), ("equilibrium-noisy", 256, 0.01)]
)
def test_samples_reveal_neither_their_family_nor_a_fold(name, count, noise):
    task = TASKS[name]
    instances, problems = task.load_data(), task._problems("test")
    assert Counter(problem.case for problem in problems) == dict.fromkeys(FAMILIES, 20)
    assert len({problem.case for problem in problems[:20]}) > 4
    for samples, problem in zip(instances, problems, strict=True):
        assert set(vars(samples)) == {"state", "parameter", "residual", "noise"}
        assert (len(samples.parameter), samples.noise) == (count, noise)
        assert not np.isin(problem.truth[:, -1], samples.parameter).any()
