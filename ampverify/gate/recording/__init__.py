"""The parent's side of record and replay: it requests, tests and explains measured runs."""
