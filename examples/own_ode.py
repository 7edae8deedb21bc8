"""Your own ODE: find its bifurcations in two ways and draw them. Writes own_ode.png."""

import matplotlib.pyplot as plt
import numpy as np

from regimebench import System
from regimebench.baselines import Continuation, Einn
from regimebench.leaderboard.figures import plot_diagram

# An epidemic whose treatment saturates. The healthy branch I = 0 crosses the endemic one at
# beta = gamma + lambda/h = 3.5, and the endemic one folds back before that.
system = System.from_equations(
    equations={"I": "beta*I*(1 - I) - gamma*I - lambda*I/(h + I)"},
    parameter="beta",
    parameter_range=(1, 5),
    box={"I": (0, 1)},
    constants={"gamma": 1.0, "lambda": 0.25, "h": 0.1},
)

figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for model, axes in zip([Continuation(), Einn()], panels, strict=True):
    diagram = model.find_thresholds(system, np.random.default_rng(0))
    print(type(model).__name__, diagram.to_frame(), sep="\n")
    plot_diagram(diagram, system, axes=axes).set_title(type(model).__name__)
figure.savefig("own_ode.png", dpi=150)
