"""Checkpoint files: ptrgen's own format, the loader, and importers for other programs."""
