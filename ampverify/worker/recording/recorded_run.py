"""One recorded run of a solver, with everything that a replay of it needs."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from ampverify.worker.recording.lineage import COLUMNS, ROWS
from ampverify.worker.recording.tape import Perturbation, Product, Responses, Tape

# Blocks only approximate a smooth profile, which moves a coefficient by up to 2%.
_BLOCK_TOLERANCE = 0.025


class Ensemble(NamedTuple):
    """What is assumed of A.

    `variances[r, c]` is the variance of the entries in row block r and column block c. `blocks`
    maps each space to the indices of its blocks.
    """

    variances: np.ndarray
    blocks: dict[str, Sequence[Any]]
    is_rotationally_invariant: bool

    @property
    def tolerance(self) -> float:
        """The relative tolerance for variances that differ within a block."""
        return _BLOCK_TOLERANCE if self.variances.size > 1 else 0.0

    def get_variances(self, result_space: str) -> np.ndarray:
        """Return the variances of the operand whose products lie in `result_space`."""
        return self.variances if result_space == ROWS else self.variances.T


class RecordedRun:
    """`run_solver(y)` reruns the solver from its seed, and returns its histories.

    Each history has one flattened estimate a row. The last estimate is appended to `products` as a
    query without a result, since the last step of many solvers reaches no further product.
    """

    def __init__(
        self,
        tape: Tape,
        run_solver: Callable[[np.ndarray], list[np.ndarray]],
        y: np.ndarray,
        histories: list[np.ndarray],
        iterations: int,
    ) -> None:
        self.iterations = iterations
        self.tape, self._run_solver, self.y, self.histories = tape, run_solver, y, histories
        self.products = list(tape.products)
        self.final_index = len(self.products)
        self._history_index: int | None = None
        results = [product.result for product in self.products if product.result_space == COLUMNS]
        self._estimate_shape = results[-1].shape if results else (0, 0)
        for index, history in enumerate(histories):  # a pair (us, vs) ends with the columns' side
            if history.shape[1] == np.prod(self._estimate_shape) and not self._is_input(index):
                self._history_index = index
        if self._history_index is not None:
            estimate = self.estimates[-1].reshape(self._estimate_shape)
            self.products.append(Product(estimate, estimate, COLUMNS, "", True, np.asarray))

    def _is_input(self, index: int) -> bool:
        """Whether this is the second of a pair (estimates, pseudo_data), and not of (us, vs)."""
        if index == 0 or self.histories[0].shape != self.histories[1].shape:
            return False
        first, second = (history[-1] for history in self.histories)
        return bool(
            abs(np.vdot(first, second)) > 0.3 * np.linalg.norm(first) * np.linalg.norm(second)
        )

    @property
    def estimates(self) -> np.ndarray:
        """The history in the space of A's columns. It has no rows if the solver returns none."""
        if self._history_index is None:
            return np.empty((0, 0))
        return self.histories[self._history_index]

    def replay(
        self,
        perturb: Perturbation,
        first_index: int = 0,
        last_index: int | None = None,
        y_change: np.ndarray | None = None,
    ) -> Responses:
        """Return the change in each query. `y_change` perturbs the solver's second argument."""
        return self.replay_with_output(perturb, first_index, last_index, y_change)[0]

    def replay_with_output(
        self,
        perturb: Perturbation,
        first_index: int = 0,
        last_index: int | None = None,
        y_change: np.ndarray | None = None,
    ) -> tuple[Responses, list[np.ndarray] | None]:
        """Return the responses, and the solver's histories if it ran to its end."""
        y = self.y if y_change is None else self.y + y_change.reshape(self.y.shape)
        responses, histories = self.tape.replay(
            lambda: self._run_solver(y.copy()), perturb, first_index, last_index
        )
        responses.append(None)
        if histories and self._history_index is not None:
            change = histories[self._history_index][-1] - self.estimates[-1]
            responses[-1] = change.reshape(self._estimate_shape)
        return responses, histories
