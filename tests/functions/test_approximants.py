import numpy as np
import pytest

from ampverify import functions as fn
from ampverify.functions.approximants import project_on_hermite


def test_project_on_hermite_polynomial_is_reproduced():
    x, cubic = np.linspace(-3, 3, 7), fn.Polynomial((1.0, -2.0, 0.5, 0.25))
    np.testing.assert_allclose(project_on_hermite(cubic, 2.0, 9, x), cubic(x), atol=1e-9)


def test_project_on_hermite_relu_degree_one_has_the_known_coefficients():
    values = project_on_hermite(fn.Relu(), 1.0, 1, np.array([0.0, 2.0]))
    assert values == pytest.approx((2 * np.pi) ** -0.5 + np.array([0, 1]), abs=1e-5)
