"""The code that runs in a worker process, where the user's functions are loaded and called.

A worker may use the solver's own interpreter, so this package needs only Python 3.8 and NumPy 1.17.
"""
