"""Errors, limits, paths, file I/O, run options, the trace, and format migrations."""
