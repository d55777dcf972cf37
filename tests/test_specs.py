"""Recipe parsing gives the right value or an InputError, for any text."""

import math

import pytest
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st

from ampverify import functions, strategies
from ampverify.errors import InputError
from ampverify.functions import Clip, Tanh
from ampverify.specs import MAX_RECIPE_LENGTH, parse_recipe, recipe

QUICK = settings(max_examples=200, deadline=None, database=None)
TOKENS = [
    *("Tanh(", "Spectral(", "Term(", "Mixed(", "Local(", "Line()", "gain=", "lags=", "print("),
    *("(", ")", ")", "[", "]", "{", "}", ",", "*", "**", "-", "+", ":", "'", "\n", "\0", "#"),
    *("0", "1.5", "1e999", "1j", "inf", "nan", "None", "'mean'", "9" * 400),
]
LITERALS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda children: st.lists(children, max_size=3) | st.lists(children, max_size=3).map(tuple),
    max_leaves=6,
)


def build_recipe(literal):
    return functions.TensorPolynomial((), constant=literal)


@seed(0)
@QUICK
@given(strategies.lipschitz_functions() | strategies.ensembles() | LITERALS.map(build_recipe))
@example(Clip(math.inf))
@example(Tanh(-math.inf))
def test_parse_printed_recipe_returns_equal_value(value):
    assert parse_recipe(repr(value)) == value


@seed(0)
@settings(QUICK, max_examples=1000)
@given(st.text() | st.lists(st.sampled_from(TOKENS), max_size=8).map("".join))
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_parse_any_text_agrees_with_python_or_raises_input_error(text):
    value, message = None, None
    try:
        value = parse_recipe(text)
    except InputError as error:
        message = str(error)
    if message is None:
        names = {**vars(functions), "inf": math.inf, "nan": math.nan, "__builtins__": {}}
        assert repr(value) == repr(eval(text.strip(), names))
    else:
        assert message.startswith("recipe=")
        assert len(message.splitlines()) == 1


INVALID_RECIPES = {
    "empty": "",
    "deep parentheses": "(" * 5000 + ")" * 5000,
    "deep calls": "Tanh(" * 5000 + ")" * 5000,
    "deep negation": "-" * 50_000 + "1",
    "long sum": "1+" * 40_000 + "1",
    "long attribute chain": "a" + ".a" * 40_000 + "()",
    "null byte": "Tanh(\0)",
    "lone surrogate": "Tanh('\ud800')",
    "huge decimal": f"Tanh({'9' * 5000})",
    "huge hexadecimal": f"Tanh(0x{'f' * 5000})",
    "overflowing complex": f"Tanh({'9' * 400} + 1j)",
    "text for a number": "Tanh('a')",
    "float for an integer": "Line(1.5)",
    "power": "Tanh(9**9**9)",
    "repeated keyword": "Tanh(gain=1, gain=2)",
    "unpacked keywords": "Tanh(**{'gain': 1})",
    "unknown keyword": "Tanh(slope=1)",
    "constructor error": "Spectral(Polynomial(()))",
    "unhashable key": "{[]: 1}",
    "other call": "print(1)",
    "too long": "0" + " " * MAX_RECIPE_LENGTH,
}


@pytest.mark.parametrize("text", INVALID_RECIPES.values(), ids=INVALID_RECIPES)
def test_parse_invalid_text_raises_short_input_error(text):
    with pytest.raises(InputError, match=r"\Arecipe=.{1,450}\Z"):
        parse_recipe(text)


def test_recipe_duplicate_name_raises_and_keeps_the_first_class():
    with pytest.raises(InputError, match=r"name='Tanh' is already used by ampverify\.functions"):
        recipe(type("Tanh", (), {}))
    assert parse_recipe("Tanh()") == Tanh()


def test_recipe_same_definition_run_twice_replaces_the_first_class():
    def define_recipe():
        @recipe
        class Reloaded:
            value: int

        return Reloaded

    define_recipe()
    latest_class = define_recipe()
    assert parse_recipe("Reloaded(1)") == latest_class(1)
