"""A task from outside the package: the FTLEs of the sine map. Run it with python."""

from dataclasses import dataclass

import numpy as np

import regimebench
from regimebench import Query, Trajectories, UsageError
from regimebench.metrics import ftle_from_1d_map_series, midpoint_quantiles, wasserstein_distance
from regimebench.tasks import FrozenTask, Measurement, Outcome, ask, generator

LANES, STEPS, WORST = 32, 1000, 0.5


def without_parameters(series):
    return Trajectories(series[..., None].copy(), np.empty((*series.shape, 0)))


@dataclass(frozen=True, kw_only=True)
class SineMap(FrozenTask):
    height: float = 0.97

    methods = ("fit", "forecast")

    def step(self, x):
        return self.height * np.sin(np.pi * x)

    def orbits(self, lanes, steps, rng):
        values = [rng.uniform(0.1, 0.9, lanes)]
        for _ in range(100 + steps):
            values.append(self.step(values[-1]))
        return np.array(values[-steps:]).T

    def build(self, rng, device):
        truth = midpoint_quantiles(ftle_from_1d_map_series(self.orbits(256, 4000, rng)))
        runs = [ftle_from_1d_map_series(self.orbits(LANES, STEPS, rng)) for _ in range(60)]
        return {
            "train": self.orbits(4, STEPS, rng),
            "validation": self.orbits(4, STEPS, rng),
            "test": self.orbits(LANES, 100, rng),
            "dev": self.orbits(LANES, 100, rng),
            "twins": self.orbits(LANES, STEPS, rng),
            "truth": truth,
            "best": np.quantile([wasserstein_distance(run, truth) for run in runs], 0.95),
        }

    def load_data(self, seed=0, split="test"):
        return [without_parameters(self.arrays[part]) for part in ("train", "validation")]

    def score(self, model, seed, split):
        model.fit(*self.load_data(), generator(self.name, seed, "fit"))
        query = Query(without_parameters(self.arrays[split]), np.empty((LANES, STEPS, 0)), False)
        return self.grade(ask(model, query, generator(self.name, seed, "forecast"))[..., 0])

    def reference(self, seed, split):
        return self.grade(self.arrays["twins"])

    def grade(self, series):
        try:
            error = wasserstein_distance(ftle_from_1d_map_series(series), self.arrays["truth"])
            # Without this gate, the map's mirror image would score perfectly.
            far = np.abs(series[:, 1:] - self.step(series[:, :-1])).mean() > 0.05
            failure = "The steps are not the map's." if far else ""
        except UsageError as refusal:
            error, failure = WORST, str(refusal)
        best = self.arrays["best"].item()
        distance = Measurement("ftle", error, "", 1.0, WORST, best, gate_passed=not failure)
        return Outcome([distance], failure)


if __name__ == "__main__":
    task = SineMap(name="sine-map", family="sine", folder="sine-data")
    if not task.path.exists():
        task.generate("sine-data")
    frame = regimebench.evaluate(["truth", "polynomial", "persistence"], tasks=[task])
    print(frame.query("metric == 'score'")[["model", "value"]])
