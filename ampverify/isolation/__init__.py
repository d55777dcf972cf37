"""The parent side of process isolation: the worker pool, timeouts and external programs."""
