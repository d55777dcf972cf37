"""Format check results as terminal text, JSON, JUnit XML or HTML."""
