"""Record and replay: measure a solver's recursion from its matrix products.

The solver runs once on a matrix that logs each product. It is then rerun with each product answered
from the log, plus a small perturbation, and the changes in its later queries give its Jacobians and
its memory terms. `measurement.measure_solver` is the entry point.
"""
