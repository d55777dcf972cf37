"""Print the peer's time over ampverify's for batched replicates, on one thread.

Run `python -m benchmarks.batched`. A replicate samples a matrix and takes three AMP steps (four
products if the matrix is rectangular), or contracts a network. The peer is the fastest of NumPy at
three chunk sizes and, with `--jax`, of JAX. Times are CPU times, the least of three runs.
The last rows time whole calls of `run_studies` and of sampled state evolution.
"""

import argparse
import math
import os
import time
from collections import Counter
from functools import partial
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import ampverify
from ampverify import amp, functions, studies, tensors
from ampverify.ensembles import matrices
from ampverify.stats.runner import Runner
from benchmarks import batched_peers as peers

SIZES = 32, 64, 100, 256, 1000
STUDY_SIZES = (32, 64, 100, 256), (64, 100, 256, 1000)
SPECTRAL_SIZES = {32: 36, 1000: 1024}  # the nearest sizes that hold a square matrix
CHUNK_BYTES = 2**18, 2**20, 2**23  # from the second-level cache to the last
ENTRY_COUNT = 2**23  # in each timed run, which then takes 5 to 100 ms
MIN_REPLICATE_COUNT = 16
ITERATIONS = "separable", "rectangular", "entrywise"
MAPS = {
    "separable": functions.Tanh(),
    "local": functions.Local(functions.Line(), functions.Tanh()),
    "anisotropic": functions.Anisotropic(tensors.Rotated(), functions.Tanh(), tensors.Rotated()),
    "spectral": functions.Spectral(functions.Tanh()),
}
NETWORKS = {
    "path": tensors.Network((tensors.PeriodicVector(),) * 2, ((0, 1, 3),)),
    "cycle": tensors.Network((tensors.Diagonal(),), ((0, 0, 4),)),
}
# Every law runs every iteration. The other jobs use the laws with the fastest peers.
ROWS = [(job, law) for job in ITERATIONS for law in peers.NUMPY_SAMPLERS] + [
    (job, law) for job in [*MAPS, *NETWORKS][1:] for law in ("rademacher", "uniform")
]


def run_ampverify(job, law, n, replicate_count):
    options = {"rng": 0, "batch": replicate_count}
    if job == "rectangular":
        matrix, tanh = ampverify.rectangular(law, n // 2, n, **options), functions.Tanh()
        return amp.asymmetric_amp(matrix, 1.0, [tanh, tanh], [tanh])[1].outputs[:, -1]
    if job == "entrywise":
        matrix = ampverify.wigner(law, n, diagonal=0, **options)
        return amp.entrywise_amp(matrix, peers.POLYNOMIALS)[:, -1]
    matrix = ampverify.wigner(law, n, **options)
    if job in NETWORKS:
        return NETWORKS[job].value(matrix)
    return amp.symmetric_amp(matrix, 1.0, [MAPS[job]] * 2).outputs[:, -1]


def measure_seconds(run, repeat_count=3):
    """Return the least CPU time of `run()`. With several runs, that excludes compilation."""
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def validate_agreement(job, actual, expected):
    """Check that both sides do the same job, by the median size of the last iterate."""
    if job not in NETWORKS:
        medians = np.median(np.abs(actual)), np.median(np.abs(expected))
        assert math.isclose(*medians, rel_tol=0.15), (job, medians)


def measure_cell(job, law, size, uses_jax):
    """Return ampverify's seconds for each replicate, and the ratio for each kind of peer."""
    n = SPECTRAL_SIZES.get(size, size) if job == "spectral" else size
    count = max(MIN_REPLICATE_COUNT, 2 ** int(math.log2(ENTRY_COUNT / n**2)))
    if job == "spectral":  # its time goes into singular values, and not into entries
        count = max(MIN_REPLICATE_COUNT, count // 8)
    if job == "cycle":  # its time grows as n^3
        count = max(2, count // 8)
    run_own = partial(run_ampverify, job, law, n, count)
    numpy_runs = [partial(peers.run_numpy, job, law, n, count, size) for size in CHUNK_BYTES]
    validate_agreement(job, run_own(), numpy_runs[0]())
    fastest_numpy_run = min(numpy_runs, key=partial(measure_seconds, repeat_count=1))
    seconds = measure_seconds(run_own)
    ratios = {"numpy": measure_seconds(fastest_numpy_run) / seconds}
    if uses_jax:
        run_jax = peers.compile_jax(job, law, n, max(1, count // MIN_REPLICATE_COUNT))
        validate_agreement(job, run_own(), run_jax(count))
        ratios["jax"] = measure_seconds(partial(run_jax, count), repeat_count=1) / seconds
    return seconds / count, ratios


def get_target_ratio(job, size):
    return 1 if size == 32 or job in ("spectral", *NETWORKS) else 2


def measure_study_ratio(law, sizes):
    """Return the peer's time for a study's matrices alone, over the whole of `run_studies`."""
    study = studies.Study(function=functions.Tanh(), steps=3, laws=[law], sizes=sizes)
    run, counts = partial(studies.run_studies, [study], runner=Runner(1)), Counter()
    with mock.patch.object(matrices, "sample_in_chunks", wraps=matrices.sample_in_chunks) as spy:
        run()
    for call in spy.call_args_list:
        shape = call.args[1]
        counts[shape[-1]] += math.prod(shape[:-2])
    peer_seconds = 0
    for n, count in counts.items():
        seconds, ratios = measure_cell("separable", law, n, uses_jax=False)
        peer_seconds += count * seconds * ratios["numpy"]
    return peer_seconds / measure_seconds(run, repeat_count=1)


def print_whole_calls(pattern):
    for law in ("gaussian", "rademacher", "uniform"):
        if pattern in f"study {law}":
            small, large = (measure_study_ratio(law, sizes) for sizes in STUDY_SIZES)
            print(f"{'study':12}{law:12}n = 32 to 256: {small:.1f}; n = 64 to 1000: {large:.1f}")
    for job in ("local", "anisotropic", "spectral"):
        if pattern in f"evolution {job}":
            run = partial(amp.symmetric_state_evolution, np.ones(256), [MAPS[job]] * 50, chains=1)
            seconds = measure_seconds(run, repeat_count=2)
            print(f"{'evolution':12}{job:12}n = 256, 50 steps: {seconds:.2f} s a chain")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax", action="store_true", help="also time JAX, on two laws")
    parser.add_argument("--only", default="", help="keep rows whose 'job law' contains this text")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    options = parser.parse_args()
    if options.jax and hasattr(os, "sched_setaffinity"):  # XLA starts a thread for each core
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("ratio (microseconds a replicate); * is below the target, and j has JAX as the peer")
    print(f"{'':24}" + "".join(f"{f'n = {size}':>16}" for size in options.sizes))
    for job, law in ROWS:
        if options.only not in f"{job} {law}":
            continue
        cells, uses_jax = [], options.jax and law in ("gaussian", "rademacher")
        for size in options.sizes:
            seconds, ratios = measure_cell(job, law, size, uses_jax)
            peer = min(ratios, key=ratios.get)
            marks = ("j" if peer == "jax" else "") + (
                "*" if ratios[peer] < get_target_ratio(job, size) else ""
            )
            cells.append(f"{marks}{ratios[peer]:.1f} ({1e6 * seconds:.{int(seconds < 1e-4)}f})")
        print(f"{job:12}{law:12}" + "".join(f"{cell:>16}" for cell in cells), flush=True)
    print_whole_calls(options.only)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
