import subprocess
import sys

import numpy as np
import pytest

from ampverify import InputError
from ampverify.ensembles import LAWS, ThreePoint, TwoPoint, as_law, sample_dense_block


@pytest.mark.parametrize(
    "law",
    [*LAWS, TwoPoint(1 / 127), TwoPoint(1 / 128), TwoPoint(0.7), ThreePoint(0.5), "gamma(3)"],
    ids=str,
)
def test_sample_dense_block_with_any_law_has_its_moments(law):
    m, n, law = 401, 499, as_law(law)
    codes, scale = sample_dense_block(law, m, n, np.random.default_rng(0))
    assert codes.shape == (m, n)
    entries = codes.astype(float) * scale * m**0.5
    for k in range(1, 5):
        standard_error = np.sqrt(abs(law.moment(2 * k) - law.moment(k) ** 2) / entries.size)
        assert abs(np.mean(entries**k) - law.moment(k)) < 6 * standard_error + 1e-9


def test_sample_dense_block_with_unknown_law_raises_input_error():
    with pytest.raises(InputError, match="law='signs'"):
        sample_dense_block("signs", 2, 2, np.random.default_rng(0))


def test_sample_dense_block_with_named_laws_loads_neither_numba_nor_scipy():
    program = """
import sys, numpy
from ampverify.ensembles import LAWS, sample_dense_block
for law in LAWS:
    sample_dense_block(law, 3, 4, numpy.random.default_rng(0))
assert not {"numba", "scipy"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
