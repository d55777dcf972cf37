"""The list of claims. To register one, add its id under its paper's package."""

# The claim "some-id" is the attribute CLAIM of the module some_id. Output follows this order.
CLAIM_IDS_BY_PACKAGE = {
    "non_separable": (
        "wigner-moments",
        "lemma-e5",
        "network-moments",
        "moment-matching",
        "fourth-moment",
        "bcp-families",
        "bcp-closure",
        "haar-networks",
        "network-expansion",
        "polynomial-universality",
        "bounded-state-evolution",
        "gaussian-stability",
        "perturbed-iteration",
        "lipschitz-universality",
        "separable-approximability",
        "bcp-approximability",
        "onsager-equivalence",
        "gaussian-coupling",
        "asymmetric-universality",
        "non-universality",
        "image-smoothing",
        "matrix-sensing",
        "correlated-design",
        "lipschitz-stability",
        "quantile-approximation",
        "gaussian-identities",
        "weighted-approximation",
    ),
    "tree_pairings": (
        "tree-expansion",
        "excess-bounds",
        "wick-pairing",
        "wick-algebra",
        "tree-universality",
        "wick-state-evolution",
        "tree-factorisation",
        "injective-labellings",
        "similarity-classes",
        "entrywise-moments",
        "empirical-moments",
        "bad-subtrees",
        "bad-subtree-sums",
        "iteration-horizon",
        "spiked-wick",
    ),
}


def count_claims() -> int:
    """Return the number of registered claims, without importing them."""
    return sum(map(len, CLAIM_IDS_BY_PACKAGE.values()))
