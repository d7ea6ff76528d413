"""The solver on functions whose maxima are known."""

import numpy as np
import pytest
from scipy import optimize

from ogive.engine.newton import Point, Watcher, maximise
from ogive.engine.pacing import Guide
from ogive.errors import ConvergenceError, SeparationError

TOP = np.array([1.0, -2.0, 0.5])
MIX = np.array([[2.0, 1, 0], [0, 1, 1], [1, 0, 3]])


def hill(theta, order):
    """Concave, but so flat far from its top that a full Newton step overshoots."""
    u = MIX @ (theta - TOP)
    return Point(
        -np.sqrt(1 + u**2).sum(), -u / np.sqrt(1 + u**2) @ MIX, MIX.T * (1 + u**2) ** -1.5 @ MIX if order > 1 else None
    )


def test_a_quadratic_takes_one_step():
    information = MIX.T @ MIX

    def bowl(theta, order):
        return Point(-(theta - TOP) @ information @ (theta - TOP) / 2, information @ (TOP - theta), information)

    top = maximise(bowl, np.zeros(3), np.ones(3))
    assert top.theta == pytest.approx(TOP) and len(top.path) == 2
    assert top.covariance == pytest.approx(np.linalg.inv(information))


@pytest.mark.parametrize("guide", [None, Guide(np.eye(3) / 10, 20.0), Guide(np.eye(3) * 1e4, 3.0)])
def test_the_climb_never_falls_and_ends_on_the_exact_curvature(guide):
    top = maximise(hill, np.array([30.0, 20, -40]), np.ones(3), guide=guide)
    assert top.theta == pytest.approx(TOP, abs=1e-10)
    assert top.information == pytest.approx(MIX.T @ MIX)
    assert np.diff([visit.value for visit in top.path]).min() > -1e-12


@pytest.mark.parametrize("start", [[-1.2, 1.0], [0.0, 3.0]])
def test_a_function_that_is_not_concave(start):
    def valley(theta, order):
        return Point(-optimize.rosen(theta), -optimize.rosen_der(theta), optimize.rosen_hess(theta))

    assert maximise(valley, np.array(start), np.ones(2)).theta == pytest.approx([1, 1])


def test_a_step_out_of_the_domain_is_shortened():
    def gamma(theta, order):
        value = np.log(theta[0]) - theta[0] if theta[0] > 0 else np.nan
        return Point(value, 1 / theta - 1, theta[None] ** -2)

    assert maximise(gamma, np.array([9.0]), np.ones(1)).theta == pytest.approx([1])


def rising(theta, order):
    return Point(-np.exp(-theta[0]), np.exp(-theta), np.exp(-theta)[None])


@pytest.mark.parametrize(
    "function",
    [
        rising,
        lambda theta, order: Point(theta[0] ** 2, 2 * theta, -2 * np.eye(1)),
        lambda theta, order: Point(-np.inf, theta, np.eye(1)),
    ],
    ids=["rises for ever", "a minimum", "not finite"],
)
def test_no_maximum_is_an_error(function):
    with pytest.raises(ConvergenceError):
        maximise(function, np.zeros(1), np.ones(1))


def test_a_slow_climb_asks_for_the_reason():
    class Reason(Watcher):
        def slow(self):
            raise SeparationError("x foretells the outcome")

    with pytest.raises(SeparationError):
        maximise(rising, np.zeros(1), np.ones(1), watcher=Reason())
    assert maximise(hill, TOP + 0.1, np.ones(3), watcher=Reason()).theta == pytest.approx(TOP)
