"""One audit: the checks in order, on one false-alarm budget."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from ampverify.audit.classification import check_class
from ampverify.audit.denoiser import SIZES, IsolatedDenoiser, resolve_signals
from ampverify.audit.universality import STAGES, check_universality
from ampverify.errors import TargetError
from ampverify.gate.pipeline import GateResult
from ampverify.gate.settings import Settings
from ampverify.isolation.worker_pool import MalformedResultError, TargetRaisedError, WorkerPool
from ampverify.models.experiment import create_worker_sampler
from ampverify.signals import Signal, is_sampler
from ampverify.stats.error_budget import ErrorBudget
from ampverify.stats.results import CheckResult, combine_verdicts
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

_STREAM_LABEL = "audit"  # part of every seed
_CHECKS_PER_SIGNAL = 2


def _detect_ndim(pool: WorkerPool, signal: Signal, rng: np.random.Generator) -> int:
    """Return 1, or 2 if the denoiser raises an error on a vector and none on a matrix."""
    errors: list[TargetError] = []
    for ndim in (1, 2):
        denoiser, n = IsolatedDenoiser(pool, signal, ndim), SIZES[0]
        v = denoiser.sample_signal(n, rng) + rng.standard_normal(n)
        try:
            denoiser.denoise(v, sigma=1.0, seed=0)
        except TargetRaisedError as error:
            errors.append(error)
        else:
            return ndim
    raise errors[0]


def run_audit(
    denoise: Any, signal: Any, settings: Settings, progress_callback: Callable[[str], object] = str
) -> GateResult:
    """Audit `denoise` with the `python`, `timeout`, `jobs`, `seed` and `budget` of `settings`."""
    signals, targets = resolve_signals(signal), {"denoiser": denoise}
    if is_sampler(signal):
        targets["signal"] = signal
    jobs = settings.jobs or min(joblib.cpu_count(), STAGES[0])
    stream, runner = Stream(settings.seed, _STREAM_LABEL), Runner(jobs, threads=True)
    budget = ErrorBudget(settings.budget).split(_CHECKS_PER_SIGNAL * len(signals))
    results = []
    with WorkerPool(targets, settings.python, settings.timeout, jobs) as pool:
        if is_sampler(signal):
            signals = resolve_signals(create_worker_sampler(pool))
        first_signal, rng = next(iter(signals.values())), stream.create_generator()
        try:
            ndim = first_signal.ndim or _detect_ndim(pool, first_signal, rng)
            results.append(check_class(IsolatedDenoiser(pool, first_signal, ndim), rng))
            for name, source in signals.items():
                progress_callback(f"signal: {name}")
                denoiser = IsolatedDenoiser(pool, source, ndim)
                for result in check_universality(denoiser, runner, stream.child(name), budget):
                    results.append(replace(result, id=f"{result.id} ({name})"))
        except MalformedResultError as error:
            results.append(CheckResult("output", "fail", str(error)))
    seeded_results = tuple(replace(result, seed=settings.seed) for result in results)
    return GateResult(combine_verdicts(seeded_results), seeded_results, settings)


def audit_denoiser(
    denoise: Any,
    *,
    signal: Any = None,
    python: str | None = None,
    timeout: float = 60,
    seed: int = 0,
    jobs: int | None = None,
) -> GateResult:
    """Test whether state evolution holds for a denoiser when the matrix is not Gaussian.

    Parameters
    ----------
    denoise : callable or str
        ``denoise(v, sigma)``, or its ``"file.py:name"``. It runs in a separate process, and must
        accept 256, 1,024 and 4,096 entries.
    signal : str, path, array or callable, optional
        ``"sparse"``, ``"image"``, ``"low-rank"``, a file, an array, or ``sampler(n, rng)``. By
        default a signal with a non-zero mean and a sparse signal are both used.
    python : str, optional
        The interpreter that runs the denoiser, which must then be given as a string.
    timeout : float
        The seconds allowed for one call of the denoiser.
    seed : int
        The seed that fixes the result.
    jobs : int, optional
        The number of worker processes. The default is one for each core.

    Returns
    -------
    GateResult
        Its `verdict` is ``"pass"``, ``"fail"`` or ``"inconclusive"``. Its `results` hold the
        check `class`, and the checks `concentration` and `laws` for each signal.

    Examples
    --------
    >>> import numpy as np
    >>> import ampverify
    >>> def denoise(v, sigma):
    ...     return np.sign(v) * np.maximum(np.abs(v) - sigma, 0)
    >>> result = ampverify.audit_denoiser(denoise, signal="sparse", jobs=1)
    >>> result.verdict, result.results[0].summary
    ('pass', 'appears separable (Example 2.8); Lipschitz estimate 1.00')
    """
    settings = Settings(python=python, timeout=timeout, seed=seed, jobs=jobs)
    return run_audit(denoise, signal, settings)
