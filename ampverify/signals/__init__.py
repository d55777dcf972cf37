"""The registry of signals, from which the gate, the audit and studies sample."""

from ampverify.signals.builtin import load_photograph as load_photograph
from ampverify.signals.builtin import sample_low_rank as sample_low_rank
from ampverify.signals.files import is_signal_file as is_signal_file
from ampverify.signals.registry import Signal as Signal
from ampverify.signals.registry import is_sampler as is_sampler
from ampverify.signals.registry import resolve_signal as resolve_signal
