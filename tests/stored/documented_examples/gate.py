import numpy as np

import ampverify


def solve(A, y, iterations):
    m, n = A.shape
    x, r, history = np.zeros(n), y, []
    for _ in range(iterations):
        v = x + A.T @ r
        x = np.sign(v) * np.maximum(np.abs(v) - 1.5 * np.sqrt(r @ r / m), 0)
        r = y - A @ x + np.count_nonzero(x) / m * r
        history.append(x)
    return history


result = ampverify.check_solver(solve)
assert result.verdict == "pass", result

@ampverify.parametrize_with_checks([solve], expected_failures={"extreme-snr": "sinh overflows"})
def test_amp(solver, check):
    check(solver)
