"""Zero-shot Chronos-Bolt (pip install chronos-forecasting).

regimebench run examples/with_chronos.py:Chronos --tasks holstein-quench
"""

import numpy as np
import torch
from chronos import BaseChronosPipeline
from scipy.interpolate import make_interp_spline
from scipy.special import ndtri

LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


class Chronos:
    """Chronos-Bolt gives quantiles of 64 steps at once. A sample follows one random level."""

    pretrained = True

    def __init__(self, checkpoint="amazon/chronos-bolt-tiny", memory=512):
        self.pipeline, self.memory = BaseChronosPipeline.from_pretrained(checkpoint), memory

    def fit(self, train, validation, rng):
        pass

    def forecast(self, query, rng):
        series = query.context.values[..., 0]
        rows, start = series.shape
        # Interpolates between the quantiles, and beyond them, on the scale of a Gaussian.
        mixture = make_interp_spline(ndtri(LEVELS), np.eye(len(LEVELS)), k=1)
        while series.shape[1] < start + query.steps:
            context = torch.tensor(series[:, -self.memory :], dtype=torch.float32)
            quantiles = self.pipeline.predict_quantiles(context, 64, LEVELS)[0].numpy()
            weights = mixture(rng.standard_normal(rows) * query.sample)
            series = np.hstack([series, np.einsum("rtq,rq->rt", quantiles, weights)])
        return series[:, start : start + query.steps, None]
