"""A choice between strategies that shrinks towards the first."""

from typing import Any

from hypothesis import strategies as st


def choose_in_order(*options: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    """`one_of` shrinks towards the option with the fewest draws, so this draws every option."""
    index = st.integers(0, len(options) - 1)
    return st.tuples(index, st.tuples(*options)).map(lambda drawn: drawn[1][drawn[0]])
