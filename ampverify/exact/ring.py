"""Fast polynomials over the rationals, into which any SymPy value enters as a new variable."""

import math
from collections.abc import Iterable
from fractions import Fraction
from numbers import Rational
from typing import Any

import flint
import sympy

from ampverify.errors import InputError

# Fractions with such denominators are 1e-12 apart, so at most one is within rounding of a float.
_MAX_DENOMINATOR, _FRACTION_TOLERANCE = 10**6, 1e-14


def to_exact_number(value: Any, name: str) -> sympy.Expr:
    """Convert `value` to SymPy. A float becomes a simple fraction, or else its decimal digits."""
    if isinstance(value, sympy.Expr) and not value.is_Float:
        return value
    if isinstance(value, Rational):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    try:
        number = float(+value)
        fraction = Fraction(number).limit_denominator(_MAX_DENOMINATOR)
    except OverflowError, TypeError, ValueError:
        raise InputError(f"{name} holds {value!r}, which must be a finite number") from None
    is_close = math.isclose(fraction, number, rel_tol=_FRACTION_TOLERANCE)
    return sympy.Rational(fraction if is_close else repr(number))


class Ring:
    """A polynomial ring whose variables are n, n^(-1/2), and each value that is not rational."""

    def __init__(self, values: Iterable[sympy.Expr]) -> None:
        self._irrational_values = list(
            dict.fromkeys(value for value in values if not value.is_Rational)
        )
        self._context = flint.fmpq_mpoly_ctx.get(("x", 2 + len(self._irrational_values)), "lex")
        self.n, self.scale, *self._variables = self._context.gens()

    def __call__(self, value: sympy.Expr) -> Any:
        if value.is_Rational:
            return flint.fmpq(int(value.p), int(value.q))
        return self._variables[self._irrational_values.index(value)]

    def expression(self, polynomial: Any, n: sympy.Expr) -> sympy.Expr:
        """Convert `polynomial` to SymPy, factoring integer and half-integer powers separately."""
        terms = [
            (2 * a - b, other_powers, c)
            for (a, b, *other_powers), c in (polynomial + 0 * self.n).terms()
        ]
        total = sympy.S.Zero
        for parity in (0, 1):
            parity_terms = [term for term in terms if term[0] % 2 == parity]
            min_half_power = int(min((half_power for half_power, _, _ in parity_terms), default=0))
            part = sum(
                (
                    self._context.term(c, ((half - min_half_power) // 2, 0, *other_powers))
                    for half, other_powers, c in parity_terms
                ),
                0 * self.n,
            )
            content, factors = part.factor()
            product = math.prod(self._to_sympy(f, n) ** int(power) for f, power in factors)
            total += sympy.Mul(
                _to_rational(content), product, n ** sympy.Rational(min_half_power, 2)
            )
        return total

    def _to_sympy(self, polynomial: Any, n: sympy.Expr) -> sympy.Expr:
        bases = n, sympy.S.One, *self._irrational_values
        return sympy.Add(
            *(
                sympy.Mul(_to_rational(c), *map(pow, bases, map(int, powers), strict=True))
                for powers, c in polynomial.terms()
            )
        )


def _to_rational(number: Any) -> sympy.Rational:
    return sympy.Rational(int(number.p), int(number.q))
