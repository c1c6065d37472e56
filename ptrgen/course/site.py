"""Export the course as static files that need no Python and make no external requests."""

import gzip
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.course.card_renderer import ModelDisplay, RenderedCard, render_card
from ptrgen.course.lesson_payload import build_card_payload, build_card_screen, build_run_scene
from ptrgen.course.lesson_registry import find_lesson_files, load_lesson
from ptrgen.course.outline import Chapter, build_outline, load_chapters
from ptrgen.course.parser import LessonCard, Line
from ptrgen.course.payloads import CardPayload, EndingCard, RunScene, SitePayload
from ptrgen.data.examples import Example, get_stage_models, load_examples
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.screen import Screen
from ptrgen.viz.player import standalone
from ptrgen.viz.player.panel_data import list_vocabulary_sizes
from ptrgen.viz.player.payload import hash_json
from ptrgen.viz.player.schema import Json

RUNTIME_DIRECTORY = "ptrgen-runtime"  # of a live site; every build replaces its content
_GENERATOR_META_TAG = '<meta name="generator" content="ptrgen site">'
_MAX_CLICKABLE_TOKENS = 24  # per-token what-ifs are precomputed up to this source length
# What-if buttons of a gallery card, by label. Those that its model does not support are omitted.
_GALLERY_WHAT_IFS: dict[str, Json] = {
    "it could only copy": {"p_gen": 0},
    "it could only generate": {"p_gen": 1},
    "the switch were hard": {"hard": True},
    "it knew 100 words": {"vocab_size": 100},
    "it used greedy search": {"beam": 1},
    "it used beam search": {"beam": 4},
}
# A beam search over an article costs as much as twenty sentences, so articles have fewer buttons.
_ARTICLE_WHAT_IF_LABELS = ("it could only generate", "it used greedy search")


class SiteExtension(NamedTuple):
    """The page's script and data, and the files of `RUNTIME_DIRECTORY` by relative path."""

    bundle_name: str
    payload: SitePayload
    runtime_files: Mapping[str, bytes]


def write_site(
    output_directory: Path,
    lessons_directory: Path | None,
    models: Mapping[str, CachedModel],
    source_url: str | None = None,
    on_progress: Callable[[float], object] = lambda _: None,
    build_extension: Callable[[SitePayload, dict[str, RenderedCard]], SiteExtension] | None = None,
) -> None:
    """Write the site. All cards are rendered first, so an invalid lesson leaves the old site."""
    _validate_output_directory(output_directory)
    if source_url and not re.fullmatch(r"https?://\S+", source_url):
        raise InputError(f"The source URL must start with https://, not {source_url[:40]!r}.")
    chapters = _load_site_chapters(lessons_directory)
    card_count, scripts = sum(chapter.card_count for chapter in chapters), dict[str, str]()
    rendered_cards = {}
    for chapter_index, chapter in enumerate(chapters):
        for card_index, (card, payload) in enumerate(_iter_card_payloads(chapter, models)):
            key = f"{chapter_index}-{card_index}"
            if card:
                rendered_cards[key] = card
            compressed = gzip.compress(payload.model_dump_json().encode(), 6, mtime=0)
            scripts[f"{key}.js"] = f'ptrgenCard("{key}", "{b64encode(compressed).decode()}");\n'
            on_progress(len(scripts) / card_count)

    site = SitePayload(
        outline=build_outline(chapters), source_url=source_url, version=hash_json(scripts)[:8]
    )
    extension = SiteExtension("site", site, {})
    if build_extension:
        extension = build_extension(site, rendered_cards)
    page = standalone.render_template(
        Path(__file__).with_name("site.html"), extension.bundle_name, extension.payload.model_dump()
    )

    for name, script in scripts.items():
        write_file_atomically(output_directory / "cards" / name, script.encode())
    _replace_runtime_files(output_directory / RUNTIME_DIRECTORY, extension.runtime_files)
    write_file_atomically(output_directory / "index.html", page.encode())
    for existing_file in (output_directory / "cards").glob("*.js"):
        if existing_file.name not in scripts and re.fullmatch(r"\d+-\d+\.js", existing_file.name):
            existing_file.unlink()


def _replace_runtime_files(directory: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        write_file_atomically(directory / name, content)
    for path in sorted([directory, *directory.rglob("*")], reverse=True):
        if path.is_file() and path.relative_to(directory).as_posix() not in files:
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def _load_site_chapters(lessons_directory: Path | None) -> list[Chapter]:
    chapters = load_chapters(find_lesson_files(lessons_directory))
    if error_messages := [chapter.error_message for chapter in chapters if chapter.error_message]:
        raise InputError("\n".join(error_messages))
    front_cards = load_lesson(ASSETS_DIRECTORY / "course" / "start.md").cards
    gallery_cards = [*map(_build_gallery_card, load_examples())]
    return [
        Chapter("first-screen", "ptrgen", "front", front_cards),
        *chapters,
        Chapter("example-gallery", "A gallery of examples", "gallery", gallery_cards),
    ]


def _iter_card_payloads(
    chapter: Chapter, models: Mapping[str, CachedModel]
) -> Iterator[tuple[RenderedCard | None, CardPayload]]:
    if chapter.role == "ending":
        yield None, EndingCard()
    for parsed_card in chapter.cards:
        card = render_card(parsed_card, models)
        payload = build_card_payload(card, models)
        payload.stored_runs = [*_iter_stored_runs(card, models, chapter.role == "gallery")]
        yield card, payload


def _validate_output_directory(output_directory: Path) -> None:
    index = output_directory / "index.html"
    if output_directory.exists() and not output_directory.is_dir():
        raise InputError(
            f"{output_directory} is a file; expected an output directory for the site."
        )
    if index.exists() and _GENERATOR_META_TAG.encode() not in index.read_bytes():
        raise InputError(
            f"{index} was not written by ptrgen site. Choose another output directory."
        )


def _build_gallery_card(example: Example) -> LessonCard:
    def make_line(text: str) -> Line:
        return Line("examples.toml", 1, text)

    is_short = len(example.text.split()) < _MAX_CLICKABLE_TOKENS
    views = "source_to_hide, flow, output" if is_short else "source, output"
    if example.model in get_stage_models("articles").values():
        views = "origins, output"
    settings = {
        "model": make_line(example.model),
        "text": make_line(example.text),
        "show": make_line(views),
    }
    body = [make_line(example.shows), make_line(""), make_line(f"The model is `{example.model}`.")]
    return LessonCard(make_line(example.title), settings, body, None, [], [], frozenset(), [])


def _iter_stored_runs(
    card: RenderedCard, models: Mapping[str, CachedModel], with_buttons: bool
) -> Iterator[RunScene]:
    """Yield the run of each what-if that one click on the card can request."""
    if not isinstance(card.display, ModelDisplay):
        return
    initial_state = card.display.state
    screen = build_card_screen(card, initial_state, models)
    labels = {
        initial_state.with_options(changes).options: "" for changes in _iter_option_changes(screen)
    }
    for label, changes in _GALLERY_WHAT_IFS.items() if with_buttons else ():
        is_offered = label in _ARTICLE_WHAT_IF_LABELS or "origins" not in card.view_names
        if is_offered and changes.get("beam") != screen.trace.beam:
            labels[initial_state.with_options(changes).options] = label
    states = [replace(initial_state, options=options) for options in labels]
    if "network" in card.view_names:
        states += [
            replace(initial_state, model=model)
            for model in get_stage_models(initial_state.model).values()
        ]
    for state in (state for state in states if state != initial_state):
        with suppress(InputError):  # e.g. a p_gen override for a model without a pointer
            scene = build_run_scene(card, build_card_screen(card, state, models))
            scene.label = labels.get(state.options, "")
            if state.model == initial_state.model:  # the card's own glossary applies
                scene.view = scene.view.model_copy(update={"glossary": {}})
            yield scene


def _iter_option_changes(card_screen: Screen) -> Iterator[Json | None]:
    """Yield the option changes that the panels of `card_screen` can request; None resets them."""
    trace, panels = card_screen.trace, card_screen.panels
    yield None
    yield from ({"heads_off": what_if.heads_off} for what_if in card_screen.runs.recorded_what_ifs)
    if len(trace.source) <= _MAX_CLICKABLE_TOKENS:
        if "source_to_hide" in panels:
            yield from ({"hide": [i]} for i in range(len(trace.source)))
        if "source_to_forget" in panels:
            yield from ({"unknown": [token]} for token in dict.fromkeys(trace.source))
    if "shrink" in panels:
        yield from (
            {"vocab_size": size} for size in [*list_vocabulary_sizes(card_screen.runs)[:-1], None]
        )
    if "drag" in panels:
        yield from ({"p_gen": 0}, {"p_gen": 1}, {"hard": True})
    if "beam" in panels:
        yield from ({"beam": width} for width in (1, 2, 4, 8, 16))
    if "occlusion" in panels and card_screen.runs.live:
        yield {"occlusion": True}
