"""Tracks your model with asv. Copy this folder and asv.conf.json into your own repository."""

from pathlib import Path

import regimebench

MODEL = f"{Path(__file__).parents[1]}/forecaster.py:Quadratic"


class Scores:
    params, timeout = ["logistic-clean", "holstein-quench"], 3600

    def setup_cache(self):
        runs = regimebench.evaluate(MODEL, self.params, split="dev", results=None)
        return runs.query("metric == 'score'").set_index("task")

    def track_points_lost(self, runs, task):  # asv takes lower as better; a failed run loses 100
        return 100 - runs.loc[task, "value"]

    def track_seconds(self, runs, task):
        return runs.loc[task, "fit_seconds"] + runs.loc[task, "predict_seconds"]

    track_points_lost.unit, track_seconds.unit = "points", "seconds"
