"""Bundled example texts, model families, and precomputed traces of the default example."""

import tomllib
from functools import cache

from pydantic import BaseModel

from ptrgen.core.paths import ASSETS_DIRECTORY, DEFAULT_MODEL, UNNAMED_MODEL
from ptrgen.core.trace import Trace

# JSON Lines: the free run, the teacher-forced run and the run without a pointer.
DEFAULT_TRACES_PATH = ASSETS_DIRECTORY / "opening.jsonl"


class Example(BaseModel, frozen=True):
    title: str
    shows: str  # the behavior that it demonstrates on `model`; verified by a test
    in_the_app: str = ""  # suggested next action; omitted from the static site
    text: str
    reference: str
    model: str = UNNAMED_MODEL
    is_default: bool = False  # listed first, and so opened first, in its family


class ModelFamily(BaseModel, frozen=True):
    """Bundled models with the same training setup, for comparison."""

    purpose: str
    takes: str  # description of the input, such as "an article"
    min_words: int = 0  # length range of suitable input texts
    max_words: int | None = None
    models: dict[str, str]  # description by model name; the first is the family's default
    stages: dict[str, str] = {}  # model name by label; each adds a feature to the previous one
    task: str | None = None  # its label on the Start page; None lists it under "More models"

    @property
    def default_model(self) -> str:
        return next(iter(self.models))

    def accepts_text(self, text: str) -> bool:
        word_count = len(text.split())
        return self.min_words <= word_count <= (self.max_words or word_count)


@cache
def load_model_families() -> list[ModelFamily]:
    content = tomllib.loads((ASSETS_DIRECTORY / "families.toml").read_text(encoding="utf-8"))
    return [ModelFamily(**entry) for entry in content["family"]]


def list_tasks() -> dict[str, str]:
    """Return the default model of each task on the Start page, by the task's label."""
    return {family.task: family.default_model for family in load_model_families() if family.task}


def find_model_family(model: str) -> ModelFamily | None:
    return next((family for family in load_model_families() if model in family.models), None)


def get_stage_models(model: str) -> dict[str, str]:
    """Return the stages of the family of `model`, by label. Any other model has none."""
    return family.stages if (family := find_model_family(model)) else {}


def get_comparison_model(model: str) -> str:
    """Return the bundled model that the start page compares with `model`.

    It has a pointer if `model` has none, and otherwise has no pointer.
    """
    family = find_model_family(model)
    if family and model.endswith("-no-pointer"):
        return family.default_model
    if family and (partner := f"{family.default_model}-no-pointer") in family.models:
        return partner
    return f"{DEFAULT_MODEL}-no-pointer"


def suggest_model(model: str, text: str) -> str | None:
    """Return a bundled model that suits `text` if `model` does not, otherwise None."""
    current_family = find_model_family(model)
    if current_family is None or current_family.accepts_text(text):
        return None
    return next((f.default_model for f in load_model_families() if f.accepts_text(text)), None)


@cache
def load_examples() -> list[Example]:
    content = tomllib.loads((ASSETS_DIRECTORY / "examples.toml").read_text(encoding="utf-8"))
    return [Example(**entry) for entry in content["example"]]


def list_examples(model: str) -> list[Example]:
    """Return the examples of the family of `model`, or all examples if it has no family."""
    family = find_model_family(model)
    if family is None:
        return load_examples()
    examples = (example for example in load_examples() if example.model in family.models)
    return sorted(examples, key=lambda example: not example.is_default)


def get_default_example(model: str) -> Example:
    examples = list_examples(model)
    return next((example for example in examples if example.model == model), examples[0])


def find_example(text: str, model: str) -> Example | None:
    return next((e for e in load_examples() if (e.text, e.model) == (text, model)), None)


def is_example_of_other_family(text: str, model: str) -> bool:
    """Return whether `text` is a bundled example, but not one of the family of `model`."""
    is_example = any(example.text == text for example in load_examples())
    return is_example and all(example.text != text for example in list_examples(model))


@cache
def load_default_traces() -> dict[tuple[str, str, str | None], Trace]:
    """Return the precomputed traces by (model, text, reference).

    They let the first page render before torch is imported.
    """
    example = get_default_example(DEFAULT_MODEL)
    traces = map(Trace.from_json, DEFAULT_TRACES_PATH.read_bytes().splitlines())
    runs = (
        (example.model, None),
        (example.model, example.reference),
        (get_comparison_model(example.model), None),
    )
    keys = [(model, example.text, reference) for model, reference in runs]
    return dict(zip(keys, traces, strict=True))


def load_survey_pairs() -> list[tuple[str, str]]:
    """Return the (sentence, headline) pairs written for the switch survey."""
    return _load_pairs("survey.tsv")


def load_request_pairs() -> list[tuple[str, str]]:
    """Return the (request, tool call) pairs written for the switch survey."""
    return _load_pairs("requests.tsv")


def load_article_pairs() -> list[tuple[str, str]]:
    """Return the (article, summary) pairs written for the app."""
    return [
        (example.text, example.reference)
        for example in load_examples()
        if example.model.startswith("articles")
    ]


def load_abstract_pairs() -> list[tuple[str, str]]:
    """Return the (abstract, title) pairs written for the app."""
    return _load_pairs("abstracts.tsv")


@cache
def _load_pairs(filename: str) -> list[tuple[str, str]]:
    """Read a bundled TSV file, which starts with a line of credit and a header."""
    lines = (ASSETS_DIRECTORY / filename).read_text(encoding="utf-8").splitlines()
    return [line.partition("\t")[::2] for line in lines[2:]]
