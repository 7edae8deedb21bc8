from contextlib import suppress
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from regimebench import System, UsageError, load_data, tasks
from regimebench.baselines import Continuation
from regimebench.tasks.equilibrium.catalogue import bratu

from .workload import measured


def brusselator(nodes):
    """Two fields with fixed ends, and two Hopf points."""
    u, v = ([end, *(f"{f}{k}" for k in range(nodes)), end] for f, end in (("u", "2"), ("v", "b/2")))
    equations = {}
    for k in range(1, nodes + 1):
        reaction = f"b*{u[k]} - {u[k]}**2*{v[k]}"
        equations[u[k]] = f"2*d*({u[k - 1]} - 2*{u[k]} + {u[k + 1]}) + 2 - {u[k]} - ({reaction})"
        equations[v[k]] = f"d*({v[k - 1]} - 2*{v[k]} + {v[k + 1]}) + {reaction}"
    return {
        "equations": equations,
        "parameter": "b",
        "parameter_range": (1, 7),
        "box": dict.fromkeys(equations, (0, 5)),
        "constants": {"d": 0.016 * (nodes + 1) ** 2},
    }


def find(system):
    return Continuation().find_thresholds(system, np.random.default_rng(0))


def warm():
    """Loads the kernels and SciPy, which a process does once."""
    threadpool_limits(1)
    find(System.from_equations(**bratu(100)))


def all_systems(task):
    systems = load_data(task).values()

    def work():
        return [find(system) for system in systems]

    work()
    return work


def building(equations):
    from sympy.core.cache import clear_cache

    def work():
        clear_cache()
        system = System.from_equations(**bratu(equations))
        # The first call records the operations.
        for function in system.residual, system.jacobian, system.parameter_derivative:
            function(system.box[:, 0], 1.0)

    warm()
    return work


def field(problem):
    name, nodes = problem.split()
    system = System.from_equations(**{"bratu": bratu, "brusselator": brusselator}[name](int(nodes)))
    warm()
    return partial(find, system)


def refusing(coupling):
    """Ten bistable cells. Weakly coupled, a census refuses them; strongly, the limit on steps."""
    equations = {
        f"x{k}": f"r + x{k} - x{k}**3"
        + "".join(f" + {coupling}*(x{j} - x{k})" for j in (k - 1, k + 1) if 0 <= j < 10)
        for k in range(10)
    }
    system = System.from_equations(equations, "r", (-1, 1), dict.fromkeys(equations, (-2, 2)))

    def work():
        with suppress(UsageError):
            find(system)

    warm()
    return work


def own_task(variables):
    warm()
    return lambda: tasks.from_system(**bratu(variables)).maker(np.random.default_rng(0))


class Catalogue(
    measured(all_systems, ["equilibrium-paper", "equilibrium-catalogue"], param_names=["task"])
):
    pass


class FromEquations(measured(building, [30, 100, 300], param_names=["equations"])):
    pass


class Field(measured(field, ["bratu 200", "brusselator 200"], param_names=["problem"])):
    pass


class LargeField(measured(field, ["bratu 2000"], param_names=["problem"])):
    repeat = 1


class Refusal(measured(refusing, [0.01, 0.37], param_names=["coupling"])):
    repeat = 1


class FromSystem(measured(own_task, [10, 100], param_names=["variables"])):
    pass
