import os
import subprocess
import sys


def test_multiply_without_avx2_matches_dense_product(tmp_path):
    program = (
        "import numpy as np, ampverify;"
        "w = ampverify.wigner('rademacher', 400, rng=0); x = np.sin(np.arange(400.0));"
        "assert np.allclose(w @ x, w.toarray() @ x, atol=1e-10)"
    )
    generic_cpu_environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert (
        subprocess.run(
            [sys.executable, "-c", program], env=os.environ | generic_cpu_environment
        ).returncode
        == 0
    )
