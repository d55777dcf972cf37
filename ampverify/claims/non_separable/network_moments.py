"""Definition 4.3 and Appendix C.1: network values and their exact moments, against brute force."""

from dataclasses import astuple
from typing import Literal

from hypothesis import strategies as st

from ampverify import strategies
from ampverify import tensors as t
from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.claims.non_separable.network_cases import NETWORK_PER_TENSOR_CLASS, SQUARE
from ampverify.ensembles import TwoPoint, Wigner
from ampverify.exact import network_moments
from ampverify.exact.dense import compute_dense_value, enumerate_matrices
from ampverify.exact.networks import list_cumulant_terms
from ampverify.specs import contains_recipe, recipe
from ampverify.stats.results import CheckResult
from ampverify.stats.streams import Stream

ENUMERATED_SIZE = 4  # 1,024 matrices, and the smallest grid for an alternating tensor
VALUE_SIZE = 6  # 2 x 3, so that rows and columns cannot be confused
MAX_FACTORS = 4  # of W in a moment, for its expansion to take milliseconds
TOLERANCE = 1e-9  # relative rounding error


@recipe
class EnumeratedNetwork:
    """A network over every Wigner matrix with a two-point `law` and variance `diagonal`/n there.

    The expansion is computed for `expansion_ensemble` instead, if there is one.
    """

    network: t.Network
    law: TwoPoint
    diagonal: float
    expansion_ensemble: Wigner | None = None

    def enumerate_moments(self) -> dict[int, float]:
        """Return the mean, and the central moments 2 and 4, as sums over all matrices."""
        matrices, probabilities = enumerate_matrices(self.law, ENUMERATED_SIZE, self.diagonal)
        values = compute_dense_value(self.network, matrices)
        mean = probabilities @ values
        return {1: mean} | {k: probabilities @ (values - mean) ** k for k in (2, 4)}


def _list_comparisons(case: EnumeratedNetwork) -> list[tuple[str, float, float]]:
    """Return the name, the library's value and the brute-force value of each quantity."""
    network, ensemble = case.network, case.expansion_ensemble or Wigner(case.law, case.diagonal)
    matrix = Stream(0, "matrix").create_generator().standard_normal((VALUE_SIZE, VALUE_SIZE))
    matrix += matrix.T
    comparisons = [("the value", network.value(matrix), compute_dense_value(network, matrix))]
    orders = [k for k in (1, 2, 4) if k == 1 or k * network.matrix_count <= MAX_FACTORS]
    expanded = astuple(network_moments(network, ensemble, ENUMERATED_SIZE, orders[-1]))
    enumerated = case.enumerate_moments()
    for k, moment in zip(orders, expanded, strict=False):
        comparisons.append((f"moment {k}", moment, enumerated[k]))
    if not contains_recipe(network, t.GaussianVector):  # which these terms average over
        cumulant_orders: tuple[Literal[1, 2], ...] = (1, 2) if 2 in orders else (1,)
        for order in cumulant_orders:
            total = sum(list_cumulant_terms(network, ensemble, ENUMERATED_SIZE, order))
            comparisons.append((f"cumulant {order}", total, enumerated[order]))
    return comparisons


def check_case(case: EnumeratedNetwork, context: Context) -> CheckResult:
    errors = {
        name: float(abs(actual - expected) / (1 + abs(expected)))
        for name, actual, expected in _list_comparisons(case)
    }
    worst_name = max(errors, key=errors.__getitem__)
    return make_exact_result(
        all(error < TOLERANCE for error in errors.values()),
        f"{worst_name} differs from the sum by brute force by {errors[worst_name]:.0e}",
        errors[worst_name],
        ruled_out=f"a relative error above {TOLERANCE:g}",
        scope={"n": [ENUMERATED_SIZE, VALUE_SIZE]},
    )


def has_effect(case: EnumeratedNetwork, context: Context) -> bool:
    """The value is not constant."""
    return case.enumerate_moments()[2] > TOLERANCE


_LAW = TwoPoint(0.2)
_OVERLAP = t.OfOrder(t.Overlap((0, 1, 2), t.PeriodicVector((1.0, -0.5, 2.0))), 3)
_COMPOSED = t.Contracted(t.Scaled(_OVERLAP, -2.0), t.Transposed(_OVERLAP, (1, 2, 0)), 2)
_NETWORKS = (
    SQUARE,
    t.Network((t.PeriodicVector(), t.PeriodicVector((1.0, 0.5))), ((0, 1, 1),)),
    t.Network((t.Diagonal(),), ((0, 0, 4),)),
    t.Network((t.Diagonal(t.PeriodicVector((1.0, -0.5))),), ((0, 0, 2),)),
    t.Network((_COMPOSED, t.Matrix(t.Banded((0.8, 0.6), -1))), ((0, 1, 1), (0, 1, 1))),
    *NETWORK_PER_TENSOR_CLASS,
)

CLAIM = Claim(
    id="network-moments",
    source="Definition 4.3, Appendix C.1",
    statement="The value of a network is the sum (4.11), and the expansion over partitions gives "
    "its moments over all Wigner matrices with a two-point law.",
    formulas=(
        r"\mathrm{val}_G = \sum_{i \in [n]^E} \prod_{v} T_v[i_e : e \sim v]",
        r"\mathbb{E} \prod_e W_e = \sum_{\pi} \prod_{B \in \pi} \kappa(W_e : e \in B)",
    ),
    case_type=EnumeratedNetwork,
    check=check_case,
    explicit_examples=lambda _: [EnumeratedNetwork(network, _LAW, 3.0) for network in _NETWORKS],
    controls={
        "diagonal variance 3.001/n for 3/n": EnumeratedNetwork(
            SQUARE, _LAW, 3.0, Wigner(_LAW, 3.001)
        ),
        "a law that differs only above moment 3": EnumeratedNetwork(
            SQUARE, TwoPoint(0.5), 1.0, Wigner("uniform")
        ),
    },
    cases=st.builds(
        EnumeratedNetwork,
        strategies.networks(),
        st.sampled_from([_LAW, TwoPoint(0.5), TwoPoint(0.9)]),
        st.sampled_from([1.0, 0.0, 3.0]),
    ),
    drawn_case_count=20,
    has_effect=has_effect,
)
