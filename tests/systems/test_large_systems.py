"""Continuation of discretised fields."""

import numpy as np
import pytest
from scipy.optimize import fsolve

from regimebench.contract import System, UsageError
from regimebench.systems.continuation import UnitSystem, trace_branch, trace_diagram


def laplacian(nodes):
    return (np.eye(nodes, k=1) - 2 * np.eye(nodes) + np.eye(nodes, k=-1)) * (nodes + 1) ** 2


def decay_rates(nodes, modes):
    """The eigenvalues of minus that matrix."""
    return (2 * (nodes + 1) * np.sin(np.array(modes) * np.pi / 2 / (nodes + 1))) ** 2


def plain(residual, jacobian, derivative, size, box=(-1.2, 1.2)):
    names = tuple(f"u{k}" for k in range(size))
    return System(names, "r", np.tile(box, (size, 1)), (0, 1), residual, jacobian, derivative)


def linear(matrix):
    """Its one equilibrium is 0, and the parameter shifts every eigenvalue."""
    identity = np.eye(len(matrix))
    return plain(
        lambda u, r: u @ matrix.T + r[..., None] * u,
        lambda u, r: matrix + r[..., None, None] * identity,
        lambda u, r: u,
        len(matrix),
    )


def test_the_brusselator_oscillates_where_a_mode_overcomes_diffusion():
    nodes, equations = 60, {}
    u, v = ([end, *(f"{f}{k}" for k in range(nodes)), end] for f, end in (("u", "2"), ("v", "r/2")))
    for k in range(1, nodes + 1):
        reaction = f"r*{u[k]} - {u[k]}**2*{v[k]}"
        equations[u[k]] = f"2*d*({u[k - 1]} - 2*{u[k]} + {u[k + 1]}) + 2 - {u[k]} - ({reaction})"
        equations[v[k]] = f"d*({v[k - 1]} - 2*{v[k]} + {v[k + 1]}) + {reaction}"
    box, constants = dict.fromkeys(sorted(equations), (0, 5)), {"d": 0.016 * (nodes + 1) ** 2}
    system = System.from_equations({k: equations[k] for k in box}, "r", (1, 7), box, constants)
    diagram = trace_diagram(system, np.random.default_rng(0))
    expected = 5 + 3 * 0.016 * decay_rates(nodes, [1, 2])
    assert [(p.kind, p.parameter) for p in diagram.thresholds] == [
        ("hopf", pytest.approx(r, abs=1e-10)) for r in expected
    ]
    (branch,) = diagram.branches
    assert np.array_equal(branch.stable, branch.parameter < expected[0])


def allen_cahn(nodes, tilt):
    matrix, identity = 0.01 * laplacian(nodes), np.eye(nodes)
    return plain(
        lambda u, r: u @ matrix + r[..., None] * u - u**3 + tilt,
        lambda u, r: matrix + identity * (r[..., None] - 3 * u**2)[..., None],
        lambda u, r: u,
        nodes,
    )


def test_a_guess_gives_the_flat_state_and_where_each_pattern_leaves_it():
    diagram = trace_branch(allen_cahn(120, 0), np.full(120, 1e-3), 0.05)
    assert [(p.kind, p.parameter) for p in diagram.thresholds] == [
        ("branch_point", pytest.approx(r, abs=1e-4)) for r in 0.01 * decay_rates(120, [1, 2, 3])
    ]


def test_a_pattern_that_touches_no_other_branch_is_found():
    system, x = allen_cahn(40, 0.01), np.arange(1, 41) / 41

    def fold_conditions(unknowns):
        u, mode, r = unknowns[:40], unknowns[40:80], unknowns[80, ...]
        return [*system.residual(u, r), *system.jacobian(u, r) @ mode, mode @ mode - 20]

    modes = [(np.sin(np.pi * x), 0.19), (np.sin(3 * np.pi * x), 0.93)]
    expected = [fsolve(fold_conditions, [*-0.17 * m, *m, r], xtol=1e-12)[-1] for m, r in modes]
    found = trace_diagram(system, np.random.default_rng(0)).thresholds
    assert [p.parameter for p in found if p.kind == "fold"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("variant", ["reflecting", "drifting", "ring", "rescaled", "immobile"])
def test_no_unstable_eigenvalue_of_a_large_system_is_missed(variant):
    nodes = 100
    spread, reaction = 0.01 * laplacian(nodes), np.array([[4.0, 4], [-5, -3]])
    if variant == "reflecting":
        spread[[0, -1], [1, -2]] *= 2
    if variant == "drifting":
        spread += 5 * (np.eye(nodes, k=1) - np.eye(nodes, k=-1))
    if variant == "ring":
        spread[[0, -1], [-1, 0]] = spread[0, 1]
    if variant == "rescaled":
        reaction *= [[1, 1e6], [1e-6, 1]]
    rates = np.diag([1, 0 if variant == "immobile" else 0.5])
    matrix = np.kron(rates, spread) + np.kron(reaction, np.eye(nodes))
    found = UnitSystem(linear(matrix)).eigenvalues(np.append(np.full(200, 0.5), 0))
    expected = np.linalg.eigvals(matrix)
    assert (expected.real > 0).sum() >= 2
    for part in np.real, np.imag:
        ours, true = (np.sort(part(x[x.real > 0])) for x in (found, expected))
        assert ours == pytest.approx(true, abs=1e-7)


def test_a_coupling_that_is_zero_at_first_is_not_overlooked():
    def jacobian(u, r):
        matrices = np.tile(-np.eye(200), (len(u), 1, 1))
        matrices[:, 3, 150] = np.maximum(r - 0.9, 0)
        return matrices

    unit = UnitSystem(plain(lambda u, r: -u, jacobian, lambda u, r: 0 * u, 200))
    # So many points are evaluated in several pieces, and only the last has the entry.
    z = np.column_stack([np.full((60, 200), 0.5), np.linspace(0, 1, 60)])
    slopes = unit.linearise(z)[1]
    assert slopes[:, 3, 150] / slopes[:, 3, 3] == pytest.approx(-np.maximum(z[:, -1] - 0.9, 0))


def test_hundreds_of_variables_that_are_all_coupled_are_refused():
    with pytest.raises(UsageError, match="too widely coupled"):
        trace_diagram(linear(np.ones((700, 700))), np.random.default_rng(0))


def test_a_crowd_of_eigenvalues_near_the_axis_is_refused_and_not_partly_searched():
    unit = UnitSystem(linear(np.diag(np.linspace(-1, 1, 620))))
    with pytest.raises(UsageError, match="near the imaginary axis"):
        unit.eigenvalues(np.full(621, 0.5))


def test_functions_that_drop_the_batch_are_refused():
    system = plain(lambda u, r: u[0], lambda u, r: u[..., None], lambda u, r: u, 1)
    with pytest.raises(UsageError, match=r"must return \[256, 1\]"):
        trace_diagram(system, np.random.default_rng(0))
