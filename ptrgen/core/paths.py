"""Paths of the app's resources, in a source checkout and in an installed wheel."""

import re
import zipfile
from os import PathLike
from pathlib import Path

from ptrgen.core.errors import InputError

_PACKAGE_DIRECTORY = Path(__file__).parents[1]

# The wheel contains app.py, pages/, assets/ and .streamlit/ under ptrgen/_app/.
APP_ROOT = (
    _PACKAGE_DIRECTORY / "_app"
    if (_PACKAGE_DIRECTORY / "_app").is_dir()
    else _PACKAGE_DIRECTORY.parent
)
ASSETS_DIRECTORY = APP_ROOT / "assets"
DEFAULT_MODEL = "news"
UNNAMED_MODEL = "headlines"  # of a lesson, or a link with a text, that names no model
# The Hugging Face name of each recorded model, by its name in the app and in lessons.
RECORDED_MODELS = {
    "flan-t5-small-recorded": "google/flan-t5-small",
    "gpt2-recorded": "openai-community/gpt2",
}
BEST_CHECKPOINT_FILE = "model.safetensors"  # the best checkpoint in a run directory
LAST_CHECKPOINT_FILE = "last.safetensors"  # the latest checkpoint; exists until the run finishes
METRICS_FILE = "metrics.jsonl"
EXAMPLES_FILE = "examples.jsonl"


def list_bundled_models() -> dict[str, Path]:
    """Return the checkpoint path of each bundled model, by name."""
    files = (ASSETS_DIRECTORY / "models").glob("*.safetensors")
    return dict(sorted((path.stem, path) for path in files))


def find_model(model: str | PathLike[str]) -> tuple[str, Path]:
    """Return the display name and path of `model`.

    Bundled names take precedence, so pass `./headlines` for a directory of that name. A TensorFlow
    checkpoint prefix resolves to its index file, and a path may point inside a zip archive.
    """
    bundled, path = list_bundled_models(), Path(model).expanduser()
    if isinstance(model, str) and model in bundled:
        return model, bundled[model]
    if (index_path := Path(f"{path}.index")).is_file() and not path.exists():
        path = index_path
    if not (path.exists() or any(map(zipfile.is_zipfile, filter(Path.is_file, path.parents)))):
        raise InputError(f"There is no model at {path}. The bundled ones are {', '.join(bundled)}.")
    return re.sub(r"\.(safetensors|pt|json|index|zip)$", "", path.resolve().name), path
