"""Requests past each limit. `python -m benchmarks.resource_limits` times their refusals."""

import os
import subprocess
import sys
import time

MEMORY_LIMIT = 2 * 10**9  # bytes of address space
REQUESTS = [
    "av.wigner('uniform', 40_000, rng=0)",
    "av.wigner('gaussian', 10**8, rng=0)",
    "av.wigner('gaussian', 10**5, rng=0).toarray()",
    "av.rectangular('rademacher', 10**6, 10**6, rng=0)",
    "av.haar(10**9, rng=0)",
    "av.amp.symmetric_amp(np.eye(2), 1.0, [np.tanh] * 10**5)",
    "av.amp.entrywise_amp(np.eye(1000), [[0, 1]] * 10**6)",
    "av.amp.linear_amp(np.eye(9), 1.0, av.functions.Tanh(), 10**9)",
    "av.amp.symmetric_state_evolution(np.ones(9), [np.tanh] * 10**6)",
    "av.amp.symmetric_state_evolution(np.ones(10**6), [np.tanh] * 500)",
    "av.amp.asymmetric_state_evolution(9, np.ones(9), [np.tanh] * 1001, [np.tanh] * 1000)",
    "av.amp.linear_state_evolution(np.ones(9), np.tanh, 10**9, ratio=1, noise_var=1)",
    "av.amp.spiked_state_evolution(np.ones(9), np.tanh, np.ones(9), 10**9, snr=2)",
    "av.exact_moment([[0] * 50 + [1]] * 3, 2)",
    "av.exact_moment([[0, 1], [1] * 10**6], 2)",
    "av.exact_moment([[0] * 99 + [1]] * 200, 2)",
    "av.exact_moment([[0, 1]] * 10**5, 2)",
    "av.exact_moment([[0, 1]], 10**9)",
    "av.exact.iterate_trees([[1, 1, 1]] * 6)",
    "av.exact.all_trees(40)",
    "av.exact.labellings([()] * 40)",
    "av.exact.pairings([()] * 5000)",
    "av.exact.tree_mean([((),)] * 500)",
    "av.wick([((),) * 2 * k for k in range(100)])",
    "av.exact.spiked_wick([((),) * 2 * k for k in range(40)], 2, float)",
    "av.strategies.trees(max_edges=10**9)",
    "av.check_bcp(np.eye, max_legs=40)",
    "av.check_solver(print, iterations=10**6)",
    "av.check_solver(print, n=10**5)",
    "av.studies.Study(polynomials=[[0, 1]], sizes=[9, 99, 10**9])",
]
_PROGRAM = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({0}, {0}))
import numpy as np
import ampverify as av
for request in sys.argv[1:]:
    try:
        eval(request)
    except av.InputError as error:
        print("refused:", error)
"""


def run_with_memory_limit(*requests):
    """Evaluate `requests` in a new process under `MEMORY_LIMIT`, and print each refusal."""
    argv = [sys.executable, "-c", _PROGRAM.format(MEMORY_LIMIT), *requests]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
    return subprocess.run(argv, capture_output=True, text=True, env=environment, timeout=120)


if __name__ == "__main__":
    for request in REQUESTS:
        start, process = time.perf_counter(), run_with_memory_limit(request)
        seconds = time.perf_counter() - start
        output = (process.stdout or process.stderr).strip()[-200:]
        print(f"{seconds:.2f} s  {request}\n        {output}")
