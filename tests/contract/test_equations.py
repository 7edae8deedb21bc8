import keyword

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from regimebench import Diagram, Samples, System, Threshold, UsageError

ARGUMENTS = {
    "equations": {"u": "r - u**2"},
    "parameter": "r",
    "parameter_range": (0, 1),
    "box": {"u": (0, 1)},
}
NAMES = st.sampled_from(
    ["I", "E", "S", "N", "beta", "gamma", "pi", "e", "exp", "x0", "_0", "λ", *keyword.kwlist]
)


@given(st.lists(NAMES, min_size=3, max_size=3, unique=True))
def test_any_identifier_can_name_a_variable_the_parameter_or_a_constant(names):
    u, r, c = names
    system = System.from_equations(
        {u: f"{c}*{u}^2 + exp({r})*1e-1"}, r, (0, 1), {u: (0, 1)}, {c: 2.5}
    )
    assert system.residual([3.0], 1.0) == pytest.approx([22.5 + np.e / 10])
    assert system.jacobian([3.0], 1.0)[0] == pytest.approx([15])
    assert system.parameter_derivative([3.0], 1.0) == pytest.approx([np.e / 10])


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(u)" for name in ["exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh"]),
        *["tanh(u)", "asin(u)", "acos(u)", "atan(u)", "abs(u - 0.5)", "sqrt((u - 0.5)**2)"],
        *["u**7 - u**12 - 1/u**3", "-u - r", "r**u/u**0.3", "tan(u + asin(1))", "2/sqrt(u)"],
    ],
)
def test_each_function_and_its_slope_agree_with_numpy_on_arrays_and_tensors(text):
    def expected(u):
        return eval(text, vars(np) | {"u": u, "r": 1.7})

    system = System.from_equations(**ARGUMENTS | {"equations": {"u": text}})
    # More points than the kernel takes at a time.
    u = np.linspace(0.1, 0.9, 150)[:, None]
    assert system.residual(u, 1.7) == pytest.approx(expected(u), rel=1e-13)
    assert system.residual(torch.from_numpy(u), 1.7).numpy() == pytest.approx(expected(u))
    slopes = (expected(u + 1e-6) - expected(u - 1e-6)) / 2e-6
    assert system.jacobian(u, 1.7)[:, 0] == pytest.approx(slopes, rel=1e-7)


def test_a_batch_may_mix_points_that_overflow_with_others_or_be_empty():
    system = System.from_equations(**ARGUMENTS | {"equations": {"u": "exp(u)/(1 + exp(u))"}})
    u = np.linspace(-2000, 2000, 201)[:, None]
    assert system.residual(u, 0) == pytest.approx((1 + np.tanh(u / 2)) / 2, abs=1e-15)
    assert system.jacobian(u[:0], u[:0, 0]).shape == (0, 1, 1)


def test_constants_keep_all_their_digits():
    value = 0.12345678901234567
    system = System.from_equations(
        **ARGUMENTS | {"equations": {"u": "c*u"}}, constants={"c": value}
    )
    assert system.residual([1.0], 0.0) == value


def test_torch_gets_batched_differentiable_values_even_for_constant_entries():
    equations = {"u": "exp(1)*sqrt(2)", "v": "r*tanh(u)*abs(v) - v**2.5/3"}
    system = System.from_equations(equations, "r", (0, 1), {"u": (0, 1), "v": (0, 1)})
    state = torch.rand(5, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    parameter = torch.linspace(0, 1, 5, dtype=torch.float64)
    autodiff = torch.autograd.functional.jacobian(
        lambda x: system.residual(x, parameter).sum(0), state
    )
    assert torch.allclose(system.jacobian(state, parameter), autodiff.transpose(0, 1))
    assert system.residual(state, parameter).numpy() == pytest.approx(
        system.residual(state.numpy(), parameter.numpy())
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"equations": {"u": "r - kappa*u"}}, "Unknown name 'kappa'.*equation for 'u'"),
        ({"equations": {"u": "r - u", "v": "u"}}, "'v' has an equation but no box"),
        ({"box": {"u": (0, 1), "w": (0, 1)}}, "Unknown variable 'w'"),
        ({"equations": {"u": "r(1 - u)"}}, "Unknown function 'r'"),
        ({"equations": {"u": "2u"}}, "not a formula"),
        ({"equations": {"u": "(u"}}, "not a formula"),
        ({"equations": {"u": "u.real"}}, "Cannot read '.'"),
        ({"equations": {"u": "sqrt(-1)*u"}}, "no real value"),
        ({"constants": {"r": 1}}, "'r' is defined twice"),
        ({"constants": {"c": "many"}}, "'c' must be a finite number"),
        ({"parameter_range": (1, 0)}, "low < high"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(UsageError, match=message):
        System.from_equations(**ARGUMENTS | change)


def test_a_column_of_parameters_is_refused_and_not_broadcast():
    with pytest.raises(UsageError, match="one number for each state"):
        System.from_equations(**ARGUMENTS).residual(np.ones((4, 1)), np.ones((4, 1)))


def test_a_diagram_becomes_a_frame():
    frame = Diagram([Threshold("Hopf", 2, [3, 4])]).to_frame()
    assert frame.to_dict("records") == [
        {"kind": "hopf", "parameter": 2, "state_0": 3, "state_1": 4}
    ]
    assert list(Diagram([]).to_frame()) == ["kind", "parameter"]


@pytest.mark.parametrize(
    ("equation", "u", "r", "expected"),
    [
        ("r/(1 + exp(-(u - 265)/0.25))", 265, 2, (1, 2, 0.5)),
        ("r/(1 + exp(-400*(u - 2)))", -1, 2, (0, 0, 0)),
        ("r*exp(900*u)/(1 + exp(900*u))", 1, 2, (2, 0, 1)),
        ("r*log(1 + exp(1000*u))", 1, 2, (2000, 2000, 1000)),
        ("r*sinh(900*u)/cosh(900*u)", -1, 2, (-2, 0, -1)),
        ("u**r/(1 + u**r)", 10, 400, (1, 0, 0)),
        ("r*(u/1e-9)**50/(1 + (u/1e-9)**50)", 1e-9, 2, (1, 25e9, 0.5)),
        ("u**r/(1 + u**r)", 0, 2.5, (0, 0, 0)),
        ("(u/r)**2.5 + u", 0, 2, (0, 1, 0)),
        ("r*u*log(u)", 0, 2, (0, -np.inf, 0)),
        ("r*abs(log(u))", 0.5, 2, (2 * np.log(2), -4, np.log(2))),
    ],
)
@pytest.mark.parametrize("array", [np.array, torch.from_numpy])
def test_values_and_slopes_survive_overflow_and_zero(equation, u, r, expected, array):
    system = System.from_equations(**ARGUMENTS | {"equations": {"u": equation}})
    functions = system.residual, system.jacobian, system.parameter_derivative
    found = [function(array(np.array([u], float)), r).item() for function in functions]
    assert found == pytest.approx(expected, rel=1e-10, abs=1e-9)


def test_a_saturated_tanh_keeps_the_sign_of_its_slope():
    system = System.from_equations(**ARGUMENTS | {"equations": {"u": "r - tanh(u)"}})
    assert system.jacobian([50.0], 1.0).item() == pytest.approx(-4 * np.exp(-100), rel=1e-9, abs=0)


def test_a_masked_value_is_no_threshold_and_no_sample():
    values = np.ma.masked_equal([1.0, -999.0], -999)
    point = Threshold("fold", values[1], values)
    assert np.isnan([point.parameter, *point.state]).tolist() == [True, False, True]
    with pytest.raises(UsageError, match="residual has masked values"):
        Samples(np.zeros((2, 1)), np.zeros(2), values[:, None], 0.0)
