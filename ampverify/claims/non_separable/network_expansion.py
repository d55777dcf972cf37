"""Lemmas 4.4 and F.2: a test function of polynomial AMP is a sum of network values."""

import itertools
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from ampverify import strategies
from ampverify import tensors as t
from ampverify.amp import symmetric_amp
from ampverify.amp.unrolling import join_trees, unroll_amp
from ampverify.claims.claim import Claim, Context, make_exact_result
from ampverify.ensembles import Wigner
from ampverify.functions import TensorPolynomial, Term
from ampverify.specs import recipe
from ampverify.stats.results import CheckResult
from ampverify.strategies.tensors import select_by_class

SIZE = 12  # 3 x 4; the expansion is an identity at every n, so a small one is enough
MAX_TREE_COUNT = 80  # each tree costs one contraction
TOLERANCE = 1e-10  # relative rounding error


@recipe
class NetworkExpansionCase:
    """The test function <z_last, z_1>/n after `steps` steps, less its first `dropped` networks.

    The networks are unrolled with `onsager` times the iteration's coefficients.
    """

    polynomial: TensorPolynomial
    start: t.Vector
    steps: int
    dropped: int = 0
    onsager: float = 1.0


def check_case(case: NetworkExpansionCase, context: Context) -> CheckResult:
    matrix = Wigner("skewed").draw(SIZE, context.stream.create_generator()).toarray()
    polynomials = [case.polynomial] * case.steps
    run = symmetric_amp(matrix, case.start, polynomials)
    trees = unroll_amp(case.start, polynomials, case.onsager * run.onsager)
    networks = itertools.starmap(join_trees, itertools.product(trees[-1], trees[0]))
    terms = np.array([weight * network.value(matrix) for weight, network in networks])
    total = terms[case.dropped :].sum()
    error = abs(total - run.outputs[-1] @ run.outputs[0]) / (np.abs(terms).sum() + 1e-3)
    return make_exact_result(
        error < TOLERANCE,
        f"{terms.size} networks add up to within {error:.0e}",
        error,
        ruled_out=f"a relative error above {TOLERANCE:g}",
        scope={"n": SIZE, "steps": case.steps},
    )


def _build_case_strategy(
    function_class: strategies.FunctionClass,
) -> st.SearchStrategy[NetworkExpansionCase]:
    parts = (
        strategies.tensor_polynomials(function_class),
        strategies.vectors(function_class),
        st.sampled_from([1, 2]),
    )
    return st.builds(NetworkExpansionCase, *parts)


def _is_tractable(case: NetworkExpansionCase) -> bool:
    dense_onsager = np.tri(case.steps + 1, k=-1)
    return (
        len(unroll_amp(case.start, [case.polynomial] * case.steps, dense_onsager)[-1])
        <= MAX_TREE_COUNT
    )


def _build_example(tensor: t.Tensor, lags: tuple[int, ...]) -> NetworkExpansionCase:
    """Two steps with a linear term, and a term that reads the iterates at `lags`."""
    terms = Term(tensor, (0,), 0.6), Term(tensor, lags, -0.2)
    return NetworkExpansionCase(TensorPolynomial(terms), t.GaussianVector(), 2)


_EXAMPLES = (
    _build_example(t.Diagonal(), (0, 0)),
    _build_example(t.Overlap((0, 0, 1)), (1, 0)),
    _build_example(t.Transformed(t.Banded((0.8, 0.6))), (0, 0)),
    _build_example(t.Transformed(t.Rotated((1.0, 0.7))), (0, 1)),
    _build_example(t.Alternating(), (0, 1, 0)),
)

CLAIM = Claim(
    id="network-expansion",
    source="Lemmas 4.4, F.2",
    statement="Unrolled into tensor networks, polynomial AMP gives its test function, to rounding.",
    formulas=(r"\phi(z_1, \ldots, z_T) = \sum_{m=1}^{M} \frac{a_m \mathrm{val}_{G_m}}{n}",),
    case_type=NetworkExpansionCase,
    check=check_case,
    explicit_examples=lambda _: _EXAMPLES,
    controls={
        "one term dropped": replace(_EXAMPLES[0], dropped=1),
        "Onsager term times 1.0001": replace(_EXAMPLES[0], onsager=1.0001),
    },
    cases=select_by_class(None, _build_case_strategy).filter(_is_tractable),
)
