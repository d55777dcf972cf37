"""Check the limit and the rate of an exact moment, which is symbolic in N and in the entry law."""

from typing import Any

import sympy

from ampverify.claims.claim import make_exact_result
from ampverify.ensembles import as_law
from ampverify.exact import asymptotics
from ampverify.exact.moments import N
from ampverify.exact.ring import to_exact_number
from ampverify.stats.results import CheckResult, Decay

_PLOT_SIZES = (64, 256, 1024, 4096)  # perfect squares keep the arithmetic rational
_PLOT_LAW = "skewed"  # its third moment is not 0, so it shows the slowest rate


def substitute_law(expression: sympy.Expr, law: str) -> sympy.Expr:
    """Replace each symbol mu_k of `expression` by moment k of `law`."""
    orders = {mu: int(mu.name.removeprefix("mu_")) for mu in expression.free_symbols - {N}}
    moments = {mu: to_exact_number(as_law(law).moment(k), "law") for mu, k in orders.items()}
    return expression.xreplace(moments)


def evaluate_at_size(expression: sympy.Expr, n: int) -> float:
    return float(expression.xreplace({N: sympy.Integer(n)}))


def check_rate(
    quantity: str, expression: sympy.Expr, expected_limit: Any, max_exponent: float
) -> CheckResult:
    """Check that `expression` is `expected_limit` + O(N^`max_exponent`) for every entry law.

    The estimate is the exponent of the difference, and None if the difference is 0.
    """
    expansion = asymptotics(expression)
    has_limit = bool(expansion.limit == expected_limit)
    exponent = float(expansion.exponent) if expansion.correction != 0 else None
    gap = substitute_law(expression - expected_limit, _PLOT_LAW)
    return make_exact_result(
        has_limit and (exponent is None or exponent <= max_exponent),
        f"limit {expansion.limit}, expected {expected_limit}; correction {expansion.correction}",
        exponent,
        detectable=max_exponent,
        ruled_out=f"any other limit, and an exponent above {max_exponent:g}, for every law",
        decay=Decay(
            f"{quantity} ({_PLOT_LAW} law)",
            _PLOT_SIZES,
            [abs(evaluate_at_size(gap, n)) for n in _PLOT_SIZES],
            max_exponent,
            variable="N",
        ),
    )
