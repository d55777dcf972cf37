"""Will state evolution hold for a denoiser when the matrix is not Gaussian?"""

from ampverify.audit.pipeline import audit_denoiser

__all__ = ["audit_denoiser"]
