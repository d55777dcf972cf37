"""A reference solver, controls and mutants for each built-in problem, one problem a file.

`PROBLEMS[name].get_entries(is_mutant)` gives {name: (solver, options)} for `check_solver`.
"""

from zoo.problems import (
    asymmetric,
    complex_gamp,
    complex_vamp,
    coupled,
    dct,
    generalized_vamp,
    low_rank,
    modulus,
    multiple_vectors,
    quantized,
    symmetric,
)

PROBLEMS = {
    "symmetric": symmetric.PROBLEM,
    "asymmetric": asymmetric.PROBLEM,
    "low-rank": low_rank.PROBLEM,
    "multiple-vectors": multiple_vectors.PROBLEM,
    "coupled": coupled.PROBLEM,
    "dct": dct.PROBLEM,
    "quantized": quantized.PROBLEM,
    "generalized-vamp": generalized_vamp.PROBLEM,
    "complex-gamp": complex_gamp.PROBLEM,
    "complex-vamp": complex_vamp.PROBLEM,
    "modulus": modulus.PROBLEM,
}
