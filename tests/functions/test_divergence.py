import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import hadamard

from ampverify.functions.divergence import estimate_divergence, sample_sign_probes


def test_estimate_divergence_orthogonal_probes_returns_exact_trace():
    rng = np.random.default_rng(0)
    matrix, x = rng.standard_normal((8, 8)), rng.standard_normal(8)
    actual = estimate_divergence(lambda v: matrix @ v**2, x, hadamard(8), 1e-3)
    assert actual == pytest.approx(np.trace(matrix * 2 * x))


def test_estimate_divergence_sign_probes_cancel_off_diagonal_entries():
    probes = sample_sign_probes(2000, 2, np.random.default_rng(0))
    actual = estimate_divergence(lambda v: np.ones((2, 2)) @ v, np.zeros(2), probes, 1e-3)
    assert actual == pytest.approx(2, abs=4 * 2 / 2000**0.5)  # one probe has deviation 2


def test_import_divergence_loads_no_numba_or_scipy():
    program = "import sys, ampverify.functions.divergence; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "scipy"} & set(modules)
