"""Read an iteration with full memory, which returns each corrected product.

In equations (2.1) and (3.1) of "On Universality of Non-Separable Approximate Message Passing
Algorithms", output t is a product less a combination of all earlier queries. The weight of query s
must be the trace of the derivative of query t in output s, with the other outputs held fixed.
"""

from __future__ import annotations

import numpy as np

from ampverify.worker.recording.lineage import COLUMNS
from ampverify.worker.recording.readings import MEMORY, Reading, create_reading
from ampverify.worker.recording.recorded_run import Ensemble, RecordedRun
from ampverify.worker.recording.regression import compute_norm, compute_rms, fit_weights
from ampverify.worker.recording.tape import Responses

_MAX_MISFIT = 0.1  # of an output's response, relative to the probe
_PROBE_COUNTS = (2, 4, 8, 16)
_MAX_PROBE_NOISE = 0.01  # relative; with more, a 5% error in one coefficient could pass
# The error of a small coefficient is relative to the size at which its term is this fraction of the
# output.
_MIN_TERM_SIZE = 0.1


def _create_hadamard_patterns(count: int) -> np.ndarray:
    """Return `count` rows of signs, a power of 2, to be repeated along one random probe.

    In the mean over these probes, the Jacobian's entries between coordinates that are fewer than
    `count` apart cancel exactly.
    """
    patterns: np.ndarray = np.ones((1, 1))
    while len(patterns) < count:
        patterns = np.kron([[1, 1], [1, -1]], patterns)
    return patterns


class _Iteration:
    """Output k is `outputs[k]` = (history, row), and corrects the result of product k."""

    def __init__(self, run: RecordedRun, step_size: float, rng: np.random.Generator) -> None:
        self.run, self._step_size, self._rng = run, step_size, rng
        self.products = run.tape.products
        self.outputs: list[tuple[int, int]] = []
        rows = [0] * len(run.histories)
        for index in range(len(self.products)):
            history = index % len(rows)
            if rows[history] < len(run.histories[history]):
                self.outputs.append((history, rows[history]))
                rows[history] += 1
        self.weights = np.zeros((len(self.outputs), len(self.outputs)))

    def get_output(self, histories: list[np.ndarray], index: int) -> np.ndarray:
        history, row = self.outputs[index]
        return histories[history][row][:, None]

    def list_memories(self, index: int) -> list[int]:
        space = self.products[index].result_space
        return [k for k in range(index + 1) if self.products[k].query_space == space]

    def sample_probe(self, index: int) -> np.ndarray:
        result = self.products[index].result
        return self._step_size * compute_rms(result) * self._rng.choice([-1.0, 1.0], result.shape)

    def fit_weights(self) -> bool:
        """Fit the solver's weights. Perturbed queries stay distinct where the recorded converge."""
        probes = [self.sample_probe(index) for index in range(len(self.products))]
        start_change = self._step_size * self._rng.standard_normal(self.run.y.shape)
        responses, histories = self.run.replay_with_output(
            lambda index, _: probes[index], y_change=start_change
        )
        if histories is None:
            return False
        for index in range(len(self.outputs)):
            output, memories = self.get_output(self.run.histories, index), self.list_memories(index)
            change = self.get_output(histories, index) - output
            if change.shape != probes[index].shape:
                return False
            # The weights change a little too, along the recorded queries.
            queries = [self.products[k].query for k in memories]
            changes = [responses[k] for k in memories]
            if not memories:
                continue
            fit = fit_weights(probes[index] - change, changes, queries)  # type: ignore[arg-type]
            if not fit.residual_norm < _MAX_MISFIT * compute_norm(probes[index]):
                return False
            self.weights[index, memories] = fit.weights
            # A query that does not move, such as a constant start, is fitted on the recording.
            fixed = [k for k in memories if not np.any(responses[k])]
            if fixed:
                term = self.products[index].result - output
                term -= sum(self.weights[index, k] * self.products[k].query for k in memories)
                features = [self.products[k].query for k in fixed]
                self.weights[index, fixed] += fit_weights(term, features).weights
        return True

    def estimate_traces(self, index: int, probe: np.ndarray) -> np.ndarray:
        """Return the trace of each query's derivative in output `index` alone."""

        def perturb(k: int, responses: Responses) -> np.ndarray | None:
            if k >= len(self.outputs):
                return None
            change = probe.copy() if k == index else np.zeros_like(self.products[k].result)
            for memory in self.list_memories(k):
                if responses[memory] is not None:
                    change += self.weights[k, memory] * responses[memory]
            return change

        responses = self.run.replay(perturb, index, len(self.products) - 1)
        traces = np.zeros(len(self.outputs))
        for k, response in enumerate(responses[: len(traces)]):
            if k > index and self.products[k].query_space == self.products[index].result_space:
                traces[k] = np.nan if response is None else np.vdot(probe, response).real
        return traces / compute_rms(probe) ** 2


def _compute_scales(iteration: _Iteration, expected: np.ndarray) -> np.ndarray:
    """Return the size to which the error of each coefficient is relative; inf for a zero query."""
    count = len(iteration.outputs)
    outputs = [compute_rms(iteration.get_output(iteration.run.histories, k)) for k in range(count)]
    queries = [compute_rms(product.query) for product in iteration.products[:count]]
    return np.maximum(np.abs(expected), _MIN_TERM_SIZE * np.divide.outer(outputs, queries))


def _estimate_expected_weights(iteration: _Iteration, variance: float) -> np.ndarray:
    """Double the number of probes until the means over their two halves agree."""
    probes = [iteration.sample_probe(index) for index in range(len(iteration.outputs))]
    patterns = _create_hadamard_patterns(_PROBE_COUNTS[-1])
    rounds: list[np.ndarray] = []
    for count in _PROBE_COUNTS:
        for row in patterns[len(rounds) : count]:
            traces = [
                iteration.estimate_traces(index, probe * np.resize(row, probe.shape))
                for index, probe in enumerate(probes)
            ]
            rounds.append(variance * np.array(traces).T)
        expected = np.mean(rounds, axis=0)
        noise = np.mean(rounds[: count // 2], axis=0) - expected
        if not (np.abs(noise) > _MAX_PROBE_NOISE * _compute_scales(iteration, expected)).any():
            break
    return expected


def read_full_memory(
    run: RecordedRun, ensemble: Ensemble, step_size: float, rng: np.random.Generator
) -> list[Reading]:
    """Return a reading for each pair of an output and an earlier query, or none if none fits."""
    iteration = _Iteration(run, step_size, rng)
    if not iteration.fit_weights():
        return []
    expected = _estimate_expected_weights(iteration, ensemble.variances.mean())
    scales, is_two_sided = _compute_scales(iteration, expected), len(run.histories) == 2
    readings = []
    for index, (_, row) in enumerate(iteration.outputs):
        symbol = "a" if is_two_sided and iteration.products[index].result_space == COLUMNS else "b"
        for memory in iteration.list_memories(index):
            if iteration.products[memory].query.any():
                part = f"{symbol}({row + 1}, {iteration.outputs[memory][1] + 1})"
                actual, reaction = iteration.weights[index, memory], expected[index, memory]
                scale = scales[index, memory]
                readings.append(create_reading(row + 1, MEMORY, actual, reaction, scale, part))
    return readings
