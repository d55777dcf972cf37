"""Problems from a user's `sample_problem(n, rng)`, and the inference of their matrix's law."""
