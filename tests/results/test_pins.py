"""A baseline or a task that gives other answers must get a new version.

`pins.json` has each one's output on a small input. After raising a version, `make pins` adds the
new output, as it does that on a new task. It never changes an output that is there.
"""

import fnmatch
import inspect
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from regimebench import Diagram, Query, Threshold, Trajectories, baselines
from regimebench.harness.execution.run import seeded
from regimebench.systems.logistic import Warp, iterate
from regimebench.tasks import TASKS, generator

FILE = Path(__file__).with_name("pins.json")
# One task for each kind of input. The others' presets are pinned as settings.
INPUTS = ["logistic-clean", "holstein-transfer", "equilibrium-paper", "equilibrium-noisy"]
# The inputs of baselines that suit none of those. Their settings are given, because a search
# judges by chaotic rollouts, and so may choose otherwise on another processor.
OWN_INPUTS = {
    "sindy": {
        "chaos-ikeda": {"continuous": False, "degree": 4, "parameter_degree": 1, "threshold": 0.03}
        | {"smoothing": 1, "delays": 1, "spacing": 1}
    },
    # Its optimiser starts from eigenvectors that are mostly rounding, so its steps must be short.
    "convolutional": {"chaos-lorenz96": {"learning_rate": 2e-5}},
    "sparse-rational": {"logistic-noisy": {"max_terms": 12}},
    "delay-network": {"chaos-ikeda": {"windows": 2, "widths": 6}},
    # At a finer tolerance, rounding decides where the arcs end.
    "arclength-einn": {"equilibrium-paper": {"tolerance": 1e-5}},
    "chronos-bolt-tiny": {"chaos-ikeda": {"stride": 2}},
    "chronos-2": {"chaos-lorenz": {"stride": 2}},
}
BRIEF = {"steps": 6, "iterations": 8}
# Wide enough for another processor's rounding, in float32 or through an ill-conditioned fit.
TOLERANCE = {"baseline": 2e-4, "task": 1e-7}
IN_FLOAT32 = "copy_score", "replay_score", "novelty"


def forecasts(model, train, validation):
    model.fit(
        *(Trajectories(d.values[:4, :400], d.parameters[:4, :400]) for d in (train, validation)),
        generator("pin", "fit"),
    )
    context = Trajectories(validation.values[:2, 400:601], validation.parameters[:2, 400:601])
    queries = (Query(context, context.parameters[:, :3], sample) for sample in (False, True))
    return np.ravel([model.forecast(query, generator("pin", "forecast")) for query in queries])


def thresholds(method, problem):
    diagram = method(problem, generator("pin", "system"))
    points = sorted((point.parameter, point.state[0]) for point in diagram.thresholds)
    return np.concatenate([np.ravel(points), [np.mean(b.state) for b in diagram.branches]])


def baseline_output(name):
    if extra := baselines.BASELINES[name].needs:
        pytest.importorskip(extra)
    kind = getattr(baselines, name.title().replace("-", ""))
    defaults = {k: p.default for k, p in inspect.signature(kind).parameters.items()}
    presets = {task: {} for task in TASKS}
    for pattern, preset in getattr(kind, "presets", {}).items():
        for task in fnmatch.filter(TASKS, pattern):
            presets[task] |= preset
    numbers = {}
    inputs = OWN_INPUTS.get(name, {task: {} for task in INPUTS})
    for task in (TASKS[t] for t in inputs if all(hasattr(kind, m) for m in TASKS[t].methods)):
        settings, data = presets[task.name] | inputs[task.name], task.load_data(0, "dev")
        with seeded(0, threads=1):
            model = kind(**settings | {k: v for k, v in BRIEF.items() if k in defaults})
            if "forecast" in task.methods:
                numbers[task.name] = forecasts(model, *data)
            else:
                first = next(iter(data.values() if isinstance(data, dict) else data))
                numbers[task.name] = thresholds(getattr(model, task.methods[0]), first)
    return {
        "settings": [defaults, getattr(kind, "recipes", {})],
        "presets": presets,
        "numbers": numbers,
    }


class Flawed:
    """A little wrong on every task, by arithmetic that every processor does alike."""

    def __init__(self, task):
        self.task, self.calls = task, 0

    def fit(self, train, validation, rng):
        self.past = train.values[0]

    def analogues(self, query):
        """What followed the most similar value in training, or nothing beyond a parameter."""
        tree, values = KDTree(self.past[:-1, :3]), [query.context.values[:, -1]]
        for _ in range(query.steps):
            nearest = tree.query(values[-1][:, :3])[1]
            values.append(self.past[nearest + 1] + 0.5 * (values[-1] - self.past[nearest]))
        beyond = (self.task.family == "tipping") & (query.parameters > 0.82)
        return np.where(beyond, np.nan, np.stack(values[1:], axis=1))

    def forecast(self, query, rng):
        if self.task.family == "logistic":
            warp = Warp(*self.task.arrays["warp"])
            start = warp.inverse(query.context.values[:, -1, 0]).round(4).clip(0.01, 0.99)
            return warp(iterate(start, query.parameters[..., 0] - 0.002))[..., None]
        if self.task.family in ("chaos", "tipping"):
            return self.analogues(query)
        values = [query.context.values[:, -1]]
        for _ in range(query.steps):
            values.append(0.96 * values[-1] + query.sample * rng.normal(0, 0.6, values[0].shape))
        return np.stack(values[1:], axis=1)

    def find_thresholds(self, problem, rng):
        """Each true point but every fifth, shifted, and now and then a false one."""
        names = getattr(self.task, "systems", range(1000))
        truth = self.task.arrays[f"test/{names[self.calls]}/truth"]
        self.calls += 1
        rows = [row for row in [*truth, *truth[: self.calls % 2]] if rng.random() > 0.2]
        kinds = "fold", "hopf"
        return Diagram(
            [Threshold(kinds[int(r[0])], r[-1] * (1 + 1e-3 * rng.random()), r[1:-1]) for r in rows]
        )

    infer_thresholds = find_thresholds


def task_output(name):
    outcome = TASKS[name].score(Flawed(TASKS[name]), 1, "test")
    numbers = {"score": [outcome.score(), outcome.score(left_out=0)]}
    for m in outcome.measurements:
        ranked = [m.points(), m.weight, m.worst, m.best] if m.weight else []
        numbers.setdefault(m.metric, []).extend([m.value, *ranked])
    return {"settings": TASKS[name].fingerprint, "presets": {}, "numbers": numbers}


OUTPUTS = {
    **{
        f"baseline {name}, version {baseline.version}": partial(baseline_output, name)
        for name, baseline in baselines.BASELINES.items()
    },
    **{f"task {n}, version {task.version}": partial(task_output, n) for n, task in TASKS.items()},
}


def measure(key):
    output = OUTPUTS[key]()
    numbers = {k: [float(f"{x:.10g}") for x in v] for k, v in output["numbers"].items()}
    return json.loads(json.dumps(output | {"numbers": numbers}))


@pytest.mark.parametrize("key", OUTPUTS)
def test_the_output_is_that_of_its_declared_version(key):
    pins = json.loads(FILE.read_text())
    assert key in pins, "Run `make pins`, and then `make publish`."
    found, tolerance = measure(key), TOLERANCE[key.split()[0]]
    assert all(found["numbers"].values()), "An empty output pins nothing."
    assert found["settings"] == pins[key]["settings"], "Raise its version."
    assert found["presets"].keys() == pins[key]["presets"].keys(), "Run `make pins`."
    assert found["presets"] == pins[key]["presets"], "Raise its version."
    assert found["numbers"] == {
        name: pytest.approx(
            values, rel=tolerance, abs=1e-4 if name in IN_FLOAT32 else tolerance / 10, nan_ok=True
        )
        for name, values in pins[key]["numbers"].items()
    }, "Raise its version."


if __name__ == "__main__":
    pins, lines = json.loads(FILE.read_text()), []
    for key in OUTPUTS:
        found = measure(key)
        kept = found | pins.get(key, {})
        kept |= {part: found[part] | kept[part] for part in ("presets", "numbers")}
        lines.append(f"{json.dumps(key)}: {json.dumps(kept)}")
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
