"""Property-based verification of Approximate Message Passing."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ampverify import (
        adapters,
        amp,
        claims,
        exact,
        functions,
        strategies,
        studies,
        tensors,
        testing,
    )
    from ampverify.amp import compute_state_evolution, find_phase_transition
    from ampverify.audit import audit_denoiser
    from ampverify.bcp import check_bcp
    from ampverify.ensembles import haar, rectangular, spiked, wigner
    from ampverify.errors import InputError, TargetError
    from ampverify.exact import exact_moment, wick
    from ampverify.gate import check_solver
    from ampverify.pytest_plugin import parametrize_with_checks

__all__ = [
    "InputError",
    "TargetError",
    "adapters",
    "amp",
    "audit_denoiser",
    "check_bcp",
    "check_solver",
    "claims",
    "compute_state_evolution",
    "exact",
    "exact_moment",
    "find_phase_transition",
    "functions",
    "haar",
    "parametrize_with_checks",
    "rectangular",
    "spiked",
    "strategies",
    "studies",
    "tensors",
    "testing",
    "wick",
    "wigner",
]

# The module that defines each exported function or class; any other export is a submodule.
# Exports load on first use, so that `import ampverify` does not wait for numba or SciPy. This file
# also runs under Python 3.8, which has no `lazy import`.
_EXPORT_MODULES = {
    "InputError": "errors",
    "TargetError": "errors",
    "audit_denoiser": "audit",
    "check_bcp": "bcp",
    "check_solver": "gate",
    "compute_state_evolution": "amp",
    "find_phase_transition": "amp",
    "exact_moment": "exact",
    "wick": "exact",
    "haar": "ensembles",
    "parametrize_with_checks": "pytest_plugin",
    "rectangular": "ensembles",
    "spiked": "ensembles",
    "wigner": "ensembles",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ampverify' has no attribute {name!r}")
    if name in _EXPORT_MODULES:
        export = getattr(import_module(f"ampverify.{_EXPORT_MODULES[name]}"), name)
    else:
        export = import_module(f"ampverify.{name}")
    globals()[name] = export
    return export


def __dir__() -> list[str]:
    return __all__
