"""Independent entries of variance 1/m."""

from typing import Any

lazy import numpy as np

from ampverify.models.matrices.family import MatrixFamily
lazy from ampverify.models.design_matrices import DenseMatrix, QuantizedMatrix, sample_iid_matrix


class IidFamily(MatrixFamily):
    is_iid = True

    def sample(self, m: int, n: int, rng: np.random.Generator, law: Any) -> QuantizedMatrix:
        """The two parts of a complex entry are independent, each with variance 1/(2m)."""
        if self.dtype is float:
            return sample_iid_matrix(law, m, n, rng)
        components = sample_iid_matrix(law, m, 2 * n, rng)
        entries = np.multiply(components.codes, components.scale / 2**0.5, dtype=np.float32)
        return DenseMatrix(entries.view(np.complex64))
