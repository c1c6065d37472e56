"""The player: browser code that renders traces and steps through them client-side."""

from functools import cache
from pathlib import Path


@cache
def read_bundle(file_name: str) -> str:
    """Return a script or stylesheet that `make frontend` built from `frontend/src/entries`."""
    return (Path(__file__).parent / "bundle" / file_name).read_text(encoding="utf-8")
