"""Estimators of the coefficients that a solver used, one per file, and their registry."""

from collections.abc import Callable

from ampverify.errors import require_known
from ampverify.gate.estimators.linear import LinearEstimator
from ampverify.gate.estimators.protocol import Estimator
from ampverify.gate.estimators.rank_one import RankOneEstimator
from ampverify.gate.estimators.sign_gamp import SignGampEstimator
from ampverify.gate.estimators.unavailable import UnavailableEstimator
from ampverify.gate.estimators.vamp import VampEstimator
from ampverify.models import EstimatorChoice

# Keyed by the recursion that each estimator assumes.
ESTIMATORS: dict[str, Callable[..., Estimator]] = {
    "linear": LinearEstimator,
    "vamp": VampEstimator,
    "sign-gamp": SignGampEstimator,
    "rank-one": RankOneEstimator,
}


def create_estimator(choice: EstimatorChoice | None) -> Estimator:
    """Return the estimator that a model selected."""
    if choice is None:
        return UnavailableEstimator()
    require_known([choice.name], list(ESTIMATORS), "an estimator")
    return ESTIMATORS[choice.name](**choice.options)
