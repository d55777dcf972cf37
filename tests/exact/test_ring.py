import numpy as np
import sympy

from ampverify import exact_moment
from ampverify.exact import asymptotics


def test_exact_moment_irrational_or_symbolic_input_stays_exact():
    a = sympy.Symbol("a")
    normalised = [[0, a], [0, 0, 1 / sympy.sqrt(3)]]
    assert asymptotics(exact_moment(normalised, 2)).limit == a**4
    assert exact_moment([[0, 0.1]], 2, n=10, entry_moments=np.array([1, 0, 1])) * 1000 == 9
