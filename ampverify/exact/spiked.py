"""The spiked Wick product of coloured trees (Definition 5.2)."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from ampverify.exact.trees import Tree, Yellow, glue
from ampverify.exact.wick import validate_pairing_cost

# Lower than the limits of `wick`, as each state here builds trees.
_MAX_STATES, _MAX_CHILDREN = 2**17, 200


def spiked_wick(tree: Any, snr: Any, signal_moment: Callable[[int], Any]) -> Any:
    """Compute the spiked Wick product of a coloured tree, averaged over the root's coordinate.

    Parameters
    ----------
    tree : tuple or Tree
        The tuple of the root's children. A child on a signal edge is wrapped in `Yellow`.
    snr : number
        The strength of the spike.
    signal_moment : callable
        A function from k to the mean of v^k, for an entry v of the signal.

    Returns
    -------
    number
        Wick_S of Definition 5.2, in the arithmetic of the arguments.

    Examples
    --------
    >>> from ampverify.exact import Yellow, spiked_wick
    >>> spiked_wick((Yellow(()), Yellow(())), 3, lambda k: 1)
    9
    """

    @cache
    def sum_over_pairings(blue: Tree) -> Any:
        return (
            sum(
                average_over_root(glue(blue[0], blue[k]), 0)
                * sum_over_pairings(Tree(blue[1:k] + blue[k + 1 :]))
                for k in range(1, len(blue))
            )
            if blue
            else 1
        )

    @cache
    def average_over_root(node: Tree, power: int) -> Any:
        """Return the mean of v^power Wick_S; each yellow edge at the root is one more factor v."""
        yellow = [
            snr * average_over_root(child.tree, 1) for child in node if isinstance(child, Yellow)
        ]
        blue = Tree([child for child in node if not isinstance(child, Yellow)])
        validate_pairing_cost(blue, _MAX_STATES, _MAX_CHILDREN)
        return signal_moment(power + len(yellow)) * math.prod(yellow) * sum_over_pairings(blue)

    return average_over_root(Tree(tree), 0)
