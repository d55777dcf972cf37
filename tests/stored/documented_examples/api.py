import numpy as np

import ampverify
from ampverify import amp, functions

matrix = ampverify.wigner("rademacher", 4096, rng=0)
steps = [functions.Local(functions.Square(), functions.Tanh())] * 3
run = amp.symmetric_amp(matrix, np.ones(4096), steps)
limit = amp.symmetric_state_evolution(np.ones(4096), steps)
assert np.allclose(run.outputs @ run.outputs.T / 4096, limit.covariance, atol=0.1)

from scipy.linalg import hadamard

family = {"H": lambda n: hadamard(n) / n**0.5, "ones": np.ones}
result = ampverify.check_bcp(family, sizes=[16, 64, 256])
assert (result.outcome, result.einsum) == ("refuted", "ab,ac,ad,a,b,c,d->")
assert round(result.exponent, 2) == 1.5

from ampverify import exact

assert str(ampverify.exact_moment([[0, 1]], 3)) == "mu_3*(n - 1)/n**(3/2)"

square = [[0, 1], [0, 0, 1]]
assert exact.asymptotics(ampverify.exact_moment(square, 2)).limit == 3
signs = [1, 0, 1, 0, 1, 0, 1]
assert float(ampverify.exact_moment(square, 2, n=4, entry_moments=signs)) == 0.234375

assert ampverify.wick(((), (), (), ())) == 3
print(next(exact.pairings((((),), ((),)))))
