"""Bayes-optimal AMP, VAMP and low-rank AMP, with which the `reference` check compares a solver.

Every vector has shape (length, column count), and every variance is that of one real coordinate.
"""
