"""Check results, distribution-free tests, the error budget, rate fits and the replicate runner."""
