"""The gate: a statistical test of whether a solver implements AMP correctly."""

lazy from ampverify.gate.checks import CHECKS
lazy from ampverify.gate.pipeline import GateResult, check_solver

__all__ = ["CHECKS", "GateResult", "check_solver"]
