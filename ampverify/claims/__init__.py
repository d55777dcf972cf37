"""The papers' statements as checkable claims, one a file."""

from importlib import import_module

from ampverify.claims.claim import PROFILES, Claim, Context, Profile
from ampverify.claims.registry import CLAIM_IDS_BY_PACKAGE
from ampverify.claims.search import check_with_confirmation, verify_claim
from ampverify.errors import InputError

__all__ = [
    "CLAIMS",
    "PROFILES",
    "Claim",
    "Context",
    "Profile",
    "check_with_confirmation",
    "get_claim",
    "verify_claim",
]

CLAIMS: dict[str, Claim] = {
    claim_id: import_module(f"{__name__}.{package}.{claim_id.replace('-', '_')}").CLAIM
    for package, claim_ids in CLAIM_IDS_BY_PACKAGE.items()
    for claim_id in claim_ids
}


def get_claim(claim_id: str) -> Claim:
    """Return the registered claim with the given id.

    Parameters
    ----------
    claim_id : str
        An id that ``ampverify claims`` lists. Any other raises `InputError`.

    Returns
    -------
    Claim
        The entry of `CLAIMS`.

    Examples
    --------
    >>> get_claim("moment-matching").source
    'Lemma 4.5'
    """
    if claim_id not in CLAIMS:
        raise InputError(f"claim={claim_id!r} is unknown; use one of {', '.join(CLAIMS)}")
    return CLAIMS[claim_id]
