"""The claims of "Universality of AMP via Tree Pairings"."""
