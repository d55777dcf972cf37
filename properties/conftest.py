"""Hypothesis profiles. Select the second with `--hypothesis-profile=thorough`."""

from hypothesis import HealthCheck, settings

# A check takes up to a few seconds, and some strategies run state evolution to filter a case.
_SLOW_CHECKS = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))

settings.register_profile("brief", _SLOW_CHECKS, max_examples=5, derandomize=True)
settings.register_profile("thorough", _SLOW_CHECKS, max_examples=100, derandomize=False)
settings.load_profile("brief")
