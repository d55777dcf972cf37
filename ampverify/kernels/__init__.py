"""Loops compiled with numba. The tests compare them with plain reference implementations."""
