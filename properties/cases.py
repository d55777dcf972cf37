"""The cases over which each statement is quantified."""

from hypothesis import strategies as st

from ampverify.claims import CLAIMS, Context
from ampverify.stats.runner import Runner
from ampverify.stats.streams import Stream

_CONTEXT = Context(Stream(seed=0), runner=Runner(1))


def generate_cases(claim_id):
    """Generate the non-trivial cases that `verify` draws, or its fixed ones if it draws none."""
    claim = CLAIMS[claim_id]
    if claim.cases is None:
        return st.sampled_from(claim.explicit_examples(_CONTEXT.profile))
    if claim.has_effect is None:
        return claim.cases
    return claim.cases.filter(lambda case: claim.has_effect(case, _CONTEXT))
