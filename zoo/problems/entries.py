"""The form in which each problem lists its solvers."""

from typing import Any, NamedTuple


class ZooProblem(NamedTuple):
    """`options` are the gate's. A control or a mutant is a solver, or (solver, further options).

    The first control is the reference solver. A mutant whose name holds a percentage has one
    coefficient that is off by that much.
    """

    options: dict[str, Any]
    controls: dict[str, Any]
    mutants: dict[str, Any]

    def get_entries(self, is_mutant):
        """Return the mutants, or the controls, as {name: (solver, options)}."""
        group = self.mutants if is_mutant else self.controls
        pairs = {k: v if isinstance(v, tuple) else (v, {}) for k, v in group.items()}
        return {name: (solver, self.options | extra) for name, (solver, extra) in pairs.items()}
