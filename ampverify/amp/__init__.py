"""AMP iterations and their state evolution."""

from ampverify.amp.asymmetric import asymmetric_amp, asymmetric_state_evolution
from ampverify.amp.denoiser_evolution import DenoiserEvolution, compute_state_evolution
from ampverify.amp.entrywise import entrywise_amp
from ampverify.amp.fixed_points import FixedPoint
from ampverify.amp.iterates import Iterates
from ampverify.amp.linear import Mixture, linear_amp, linear_state_evolution
from ampverify.amp.phase_transition import PhaseTransition, find_phase_transition
from ampverify.amp.scalar_state_evolution import (
    gamp_state_evolution,
    spiked_state_evolution,
    vamp_state_evolution,
)
from ampverify.amp.state_evolution import StateEvolution
from ampverify.amp.symmetric import symmetric_amp, symmetric_state_evolution

__all__ = [
    "DenoiserEvolution",
    "FixedPoint",
    "Iterates",
    "Mixture",
    "PhaseTransition",
    "StateEvolution",
    "asymmetric_amp",
    "asymmetric_state_evolution",
    "compute_state_evolution",
    "entrywise_amp",
    "find_phase_transition",
    "gamp_state_evolution",
    "linear_amp",
    "linear_state_evolution",
    "spiked_state_evolution",
    "symmetric_amp",
    "symmetric_state_evolution",
    "vamp_state_evolution",
]
