"""The Bounded Composition Property (Definition 2.3): its patterns, and a checker."""

from ampverify.bcp.checker import BcpResult, check_bcp
from ampverify.bcp.patterns import Composition, enumerate_compositions

__all__ = ["BcpResult", "Composition", "check_bcp", "enumerate_compositions"]
