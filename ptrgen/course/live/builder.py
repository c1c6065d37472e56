"""Build the files that the live site adds: Pyodide, the Python packages and the models."""

import gzip
import hashlib
import io
import json
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import ptrgen
from ptrgen.core.paths import ASSETS_DIRECTORY, DEFAULT_MODEL, list_bundled_models
from ptrgen.course.card_renderer import ModelDisplay, RenderedCard
from ptrgen.course.live import pages, worker
from ptrgen.course.live.cards import StoredCard
from ptrgen.course.live.downloads import run_program
from ptrgen.course.live.pattern_translation import translate_package_patterns
from ptrgen.course.live.payloads import LiveSitePayload, PageRequest, RuntimeFile, RuntimeManifest
from ptrgen.course.live.substitutes.regex import TRANSLATIONS_FILE
from ptrgen.course.payloads import SitePayload
from ptrgen.course.site import RUNTIME_DIRECTORY, SiteExtension
from ptrgen.data.examples import get_comparison_model
from ptrgen.viz.player import read_bundle

_INITIAL_MODELS = [DEFAULT_MODEL, get_comparison_model(DEFAULT_MODEL)]
_SERVER_ONLY_DIRECTORIES = {"_app", "cli", "homework", "training", "ui"}
_UNUSED_WHEEL_MEMBER = re.compile(
    r".*/tests/.* | .*\.(pyi|pxd|h|c|a) | .*-linux-gnu\.so | .*_tests\.cpython.* | pydantic/v1/.*"
    r" | numpy/(f2py|fft|polynomial|random|testing)/.* | .*\.dist-info/(licenses/.*|RECORD)",
    re.VERBOSE,
)
_LICENSE_MEMBER = re.compile(r".*/(LICEN[CS]E|COPYING)[^/]*|.*\.dist-info/licenses/.*[^/]")


def build_live_extension(
    runtime_files: Sequence[Path], site: SitePayload, cards: Mapping[str, RenderedCard]
) -> SiteExtension:
    """`runtime_files` come from `fetch_runtime_files`, and `cards` are keyed "chapter-card"."""
    (pyodide_tarball,) = (path for path in runtime_files if path.suffix == ".tgz")
    wheels = [path for path in runtime_files if path.suffix == ".whl"]
    files = {f"licenses/{name}": content for name, content in _iter_licenses(wheels)}

    def add_file(stem: str, content: bytes, suffix: str) -> str:
        name = f"{stem}-{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
        files[name] = content
        return f"{RUNTIME_DIRECTORY}/{name}"

    def add_compressed(stem: str, content: bytes) -> RuntimeFile:
        # Some servers would declare the suffix .gz as a content encoding, and others would not.
        compressed = gzip.compress(content, 6, mtime=0)
        return RuntimeFile(url=add_file(stem, compressed, ".bin"), byte_count=len(compressed))

    with TemporaryDirectory() as directory_name:
        staging = Path(directory_name)
        pyodide = _stage_runtime(staging, pyodide_tarball, wheels, cards)
        model_files = list_bundled_models()
        lock_file = json.loads((pyodide / "pyodide-lock.json").read_bytes()) | {"packages": {}}
        manifest = RuntimeManifest(
            notice_url=f"{RUNTIME_DIRECTORY}/licenses/NOTICE.txt",
            lock_file=json.dumps(lock_file),
            worker_url=add_file("worker", read_bundle("worker.js").encode(), ".js"),
            loader=add_compressed("loader", (pyodide / "pyodide.mjs").read_bytes()),
            interpreter_script=add_compressed("glue", (pyodide / "pyodide.asm.mjs").read_bytes()),
            interpreter=add_compressed("python", (pyodide / "pyodide.asm.wasm").read_bytes()),
            standard_library=add_compressed("stdlib", _pack_zip(staging / "standard_library")),
            packages=add_compressed("packages", _pack_tar(staging / "packages")),
            models={
                name: add_compressed(name, model_files[name].read_bytes())
                for name in worker.get_models()
            },
            initial_models=_INITIAL_MODELS,
        )
    first_page = pages.build_page(PageRequest(query="", actions=[]), worker.get_models())
    payload = LiveSitePayload(
        **dict(site), runtime=manifest, pages=list(pages.PAGE_NAMES), first_page=first_page
    )
    return SiteExtension("live", payload, files)


def stage_own_files(directory: Path, cards: Mapping[str, RenderedCard]) -> None:
    """Write the worker's working directory, except for the third-party packages and the models."""
    package_directory = Path(ptrgen.__file__).parent
    sources = (path.relative_to(package_directory) for path in package_directory.rglob("*.py"))
    files = {
        f"ptrgen/{path}": (package_directory / path).read_bytes()
        for path in sources
        if path.parts[0] not in _SERVER_ONLY_DIRECTORIES
    }
    for path in [*ASSETS_DIRECTORY.glob("*.toml"), *ASSETS_DIRECTORY.glob("*.jsonl")]:
        files[f"assets/{path.name}"] = path.read_bytes()
    files[TRANSLATIONS_FILE] = json.dumps(translate_package_patterns(), sort_keys=True).encode()
    for key, card in cards.items():
        display = card.display
        if not isinstance(display, ModelDisplay) or display.state.model in worker.get_models():
            stored_json = StoredCard.from_rendered(card).model_dump_json()
            files[f"{worker.CARDS_DIRECTORY}/{key}.json"] = stored_json.encode()
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def _stage_runtime(
    staging: Path, pyodide_tarball: Path, wheels: Sequence[Path], cards: Mapping[str, RenderedCard]
) -> Path:
    """Fill `packages` and `standard_library` in `staging`, and return Pyodide's directory."""
    packages, pyodide = staging / "packages", staging / "package"  # npm names the latter
    shutil.unpack_archive(pyodide_tarball, staging, "gztar")
    shutil.unpack_archive(pyodide / "python_stdlib.zip", staging / "standard_library")
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            names = (n for n in archive.namelist() if not _UNUSED_WHEEL_MEMBER.fullmatch(n))
            archive.extractall(packages, names)
    stage_own_files(packages, cards)
    (models_directory := packages / "assets" / "models").mkdir()
    for name in _INITIAL_MODELS:
        shutil.copy(list_bundled_models()[name], models_directory)
    run_program("node", [Path(__file__).with_name("precompile.mjs"), pyodide, staging])
    shutil.rmtree(models_directory)
    return pyodide


def _iter_licenses(wheels: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    for path in Path(__file__).with_name("licenses").iterdir():
        yield path.name, path.read_bytes()
    yield "ptrgen/LICENSE", (distribution("ptrgen").read_text("licenses/LICENSE") or "").encode()
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for name in filter(_LICENSE_MEMBER.fullmatch, archive.namelist()):
                relative_name = name.partition("/")[2].removeprefix("licenses/")
                yield f"{wheel.name.partition('-')[0]}/{relative_name}", archive.read(name)


def _iter_files(directory: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(filter(Path.is_file, directory.rglob("*"))):
        yield path.relative_to(directory).as_posix(), path.read_bytes()


# These archives have no timestamps, so that an unchanged one keeps its name in browsers' caches.
def _pack_zip(directory: Path) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in _iter_files(directory):
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _pack_tar(directory: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in _iter_files(directory):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
