"""How tasks put queries to a forecaster."""

import logging
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from regimebench.contract import Array, Forecaster, ModelError, Query, Trajectories

MAX_ROWS = 1024

_log = logging.getLogger(__name__)


def ask(model: Forecaster, query: Query, rng: Generator) -> Array:
    """The model's checked forecast. It gets copies, 1,024 rows at most, and fresh generators."""
    context, answers = query.context, []
    for first in range(0, len(context.values), MAX_ROWS):
        values, past, future = (
            np.array(array[first : first + MAX_ROWS], dtype=float, order="C")
            for array in (context.values, context.parameters, query.parameters)
        )
        expected = len(values), query.steps, values.shape[2]
        part = Query(Trajectories(values, past), future, query.sample)
        answer: object = model.forecast(part, rng.spawn(1)[0])
        source = f"{model.__class__.__name__}.forecast returned"
        if not isinstance(answer, np.ndarray):
            hint = " For a tensor, return .detach().cpu().numpy()." * hasattr(answer, "detach")
            raise ModelError(f"{source} {type(answer).__name__}; expected a NumPy array.{hint}")
        if answer.dtype.kind not in "fiu":
            raise ModelError(f"{source} an array of {answer.dtype}; expected real numbers.")
        if answer.shape != expected:
            raise ModelError(
                f"{source} shape {answer.shape}; expected {expected}: [trajectory, steps, channel]."
            )
        answers.append(np.ma.filled(answer.astype(float), np.nan))
    return answers[0] if len(answers) == 1 else np.concatenate(answers)


def scalar_series(values: Array, parameters: Array) -> Trajectories:
    """Copies of `values [run, time]` under `parameters [run, parameter]`, constant in time."""
    return Trajectories(np.array(values[..., None], dtype=float), held(parameters, values.shape[1]))


def held(parameters: Array, steps: int) -> Array:
    """`[run, parameter]` repeated along time: `[run, steps, parameter]`."""
    return np.repeat(parameters[:, None], steps, axis=1)


def ask_members(
    model: Forecaster, query: Query, repeats: int, queries: int, rng: Generator
) -> Iterator[Array]:
    """Each query's answers to `repeats` copies of the rows, `[copy × row, step, channel]`.

    Every query has the same rows, so that a model which answers in files can take all at once.
    They are shuffled, so that a row's position says nothing about which member it is.
    """
    order = rng.permutation(repeats * len(query.parameters))
    rows, context = order % len(query.parameters), query.context
    shown = Trajectories(context.values[rows], context.parameters[rows])
    shuffled, back = Query(shown, query.parameters[rows], query.sample), np.argsort(order)
    for k in range(queries):
        _log.info("forecasting: members, query %d of %d", k + 1, queries)
        yield ask(model, shuffled, rng)[back]
