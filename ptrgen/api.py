"""The public Python API: load or wrap a model, and run it.

Evaluation and inspection are imported lazily, so that `ptrgen trace` starts faster.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptrgen.analysis.attention_heads import (
    INDUCTION_SCORE,
    CopyScores,
    compute_copy_scores,
    get_induction_scores,
)
from ptrgen.checkpoints.adapter import is_adapter, run_adapter
from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.importers import find_reader, is_hub_name
from ptrgen.checkpoints.loader import find_model_file, load_file
from ptrgen.core import limits
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.paths import DEFAULT_MODEL, find_model
from ptrgen.core.run_options import RunOptions, SearchOptions, SearchSettings
from ptrgen.core.trace import FullTrace, Trace
from ptrgen.core.trace_source import ProgressCallback, RecordedSource, TraceSource, ignore_progress
from ptrgen.data.table_options import TableOptions
from ptrgen.inference import induction, streaming, tracing
from ptrgen.inference.device import select_device
from ptrgen.inference.engine import Engine, Origin
from ptrgen.inference.live_source import LiveSource
from ptrgen.inference.protocol import Network
from ptrgen.text.codec import TextCodec
from ptrgen.text.tokenizer_factory import TokenKind, make_tokenizer
from ptrgen.text.vocabulary import SPECIAL_TOKENS, SpecialTokens, Vocabulary

if TYPE_CHECKING:
    from ptrgen.analysis.comparison.result import Comparison
    from ptrgen.analysis.evaluation import Evaluation
    from ptrgen.analysis.inspection import Inspection

# Maps the `tokenizer` argument of `wrap` to (token kind, keep_case).
_WRAP_TOKENIZERS: dict[str, tuple[TokenKind, bool]] = {
    "spaces": ("spaces", True),
    "ptrgen": ("words", False),
    "characters": ("characters", True),
}


def _warn(notice: str) -> None:
    warnings.warn(notice, stacklevel=4)


class Model:
    """A trained network. It is stateless, so threads can share it.

    A saved trace also loads as a `Model`. It then has `recording` set, and cannot run.

    `trace`, `decode` and `evaluate` take the search settings by position or by keyword: beam,
    min_length, max_length, no_repeat_ngram and truncate. None keeps the model's default.
    """

    def __init__(self, source: TraceSource | Engine, card: ModelCard | None = None) -> None:
        self.source: TraceSource = LiveSource(source) if isinstance(source, Engine) else source
        self.card = card or ModelCard()

    def __repr__(self) -> str:
        suffix = ", a recording" if self.recording else ""
        return f"<ptrgen.Model {self.name!r}{suffix}>"

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def recording(self) -> Trace | None:
        return self.source.recording

    @property
    def recordings(self) -> list[Trace]:
        """All recordings in the file; `recording` is the first."""
        return list(self.source.recordings)

    @property
    def engine(self) -> Engine:
        if not isinstance(self.source, LiveSource):
            raise InputError(
                "This is a recording of one run. Anything more needs the model itself."
            )
        return self.source.engine

    def with_name(self, name: str) -> Model:
        """Return this model with `name` as the model name in its traces."""
        return self if self.recording else Model(replace(self.engine, name=name), self.card)

    def with_search(self, options: SearchOptions) -> Model:
        """Return this model with the settings in `options` as its default search settings."""
        return Model(self.engine.with_options(options), self.card)

    @property
    def search(self) -> SearchSettings:
        """The model's default search settings."""
        return self.engine.search

    def with_program_search(self) -> Model:
        """Return this imported model with the default search settings of its source program."""
        if (search := self.engine.origin.program_search) is None:
            raise InputError(
                f"{self.name} is not from another program, so it has no other defaults."
            )
        return Model(replace(self.engine, search=search), self.card)

    def trace(
        self,
        text: str,
        reference: str | None = None,
        *settings: int | None,
        watch: Sequence[str] = (),
        on_progress: ProgressCallback = ignore_progress,
        **keywords: Any,
    ) -> FullTrace:
        """Decode `text`, or score `reference` under teacher forcing.

        The words in `watch` are included in the candidates of every step. `occlusion=True` adds
        the occlusion map, and `reliance=True` each step's reliance. Both call `on_progress` with
        the completed fraction. All other keywords are search settings, or fields of `WhatIf`.
        """
        watched_words = [watch] if isinstance(watch, str) else watch
        options = RunOptions.from_arguments(settings, keywords | {"also_watch": watched_words})
        has_lengths = options.min_length or options.max_length or options.no_repeat_ngram
        if reference is not None and (has_lengths or options.beam not in (None, 1)):
            raise InputError(
                "A reference fixes every token, so it takes no beam, min_length, max_length "
                "or no_repeat_ngram."
            )
        return tracing.build_trace(self.engine, text, reference, options, on_progress)

    def copy_scores(self, texts: str | Iterable[str]) -> CopyScores:
        """Return how much each head of a Transformer attends to the token being copied."""
        return compute_copy_scores(map(self.trace, [texts] if isinstance(texts, str) else texts))

    def compute_induction_scores(self) -> CopyScores:
        """Return how much each head attends to the next token of a repeated random sequence."""
        if self.recording and (scores := get_induction_scores(self.recording)):
            return scores
        by_head = induction.get_induction_scores(self.engine)
        return CopyScores(by_head, induction.SCORED_STEP_COUNT, INDUCTION_SCORE)

    def decode(
        self,
        texts: Iterable[str],
        *settings: int | None,
        on_notice: Callable[[str], object] = _warn,
        **keywords: int | None,
    ) -> list[str]:
        """Return one output per text. A blank text gives an empty output."""
        if isinstance(texts, str):
            raise InputError("decode takes a list of texts; for one text, pass [text].")
        engine = self.engine.with_options(SearchOptions.from_arguments(settings, keywords))
        chunks = streaming.iter_output_chunks(engine, enumerate(texts, 1), on_notice)
        return [output for chunk in chunks for output in chunk]

    def evaluate(
        self,
        pairs: Iterable[Sequence[Any]],
        *settings: int | None,
        against: Model | None = None,
        on_progress: ProgressCallback = ignore_progress,
        **keywords: int | None,
    ) -> Evaluation:
        """Evaluate on (text, reference) pairs. For a list of references, the best score counts.

        With `against`, the result includes the score differences from that model.
        """
        from ptrgen.analysis.evaluation import evaluate_model
        from ptrgen.analysis.example_results import parse_cases

        options = SearchOptions.from_arguments(settings, keywords)
        engine = self.engine.with_options(options)
        other_engine = against.engine.with_options(options) if against else None
        return evaluate_model(engine, parse_cases(pairs), other_engine, on_progress)

    def inspect(self, texts: Iterable[str | Sequence[Any]] | None = None) -> Inspection:
        """Return the model's metadata and health checks, on `texts` or else on bundled texts.

        With (text, reference) pairs, the outputs are also checked against the references.
        """
        from ptrgen.analysis import inspection
        from ptrgen.analysis.example_results import parse_cases

        if self.recording:
            return inspection.inspect_recording(self.recording)
        if texts is None:
            return inspection.inspect_model(self.engine, self.card.step)
        cases = parse_cases(texts, needs_reference=False)
        if not cases or isinstance(texts, str):
            raise InputError("inspect takes a list of at least one text.")
        return inspection.inspect_model(self.engine, self.card.step, cases)


def load(
    model: str | PathLike[str] = DEFAULT_MODEL,
    device: str = "auto",
    vocab: str | PathLike[str] | None = None,
) -> Model:
    """Load a bundled model by name, or a checkpoint, run directory or recording by path.

    `vocab` is the checkpoint's vocabulary or subword file, if it needs one that is not in the same
    directory. A string such as "adapter.py:build" calls that function, which must return
    `wrap(...)`. "hf:NAME" loads a model from the Hugging Face hub, or a directory in its format.
    """
    if isinstance(model, str) and is_hub_name(model):
        return Model(find_reader("hub").load_model(model).move_to_device(select_device(device)))
    if isinstance(model, str) and is_adapter(model):
        adapter_model = run_adapter(model)
        if not isinstance(adapter_model, Model) or adapter_model.recording:
            raise InputError(f"{model} must return ptrgen.wrap(...), not {adapter_model!r:.60}.")
        if device == "auto":  # keep the adapter's device
            return adapter_model
        return Model(adapter_model.engine.move_to_device(select_device(device)), adapter_model.card)
    name, path = find_model(model)
    loaded = load_file(find_model_file(path), Path(vocab) if vocab else None)
    if isinstance(loaded, list):
        return Model(RecordedSource(loaded))
    engine, card = loaded
    return Model(engine.move_to_device(select_device(device)), card).with_name(name)


def compare_models(
    models: Sequence[Model | str | PathLike[str]],
    pairs: Iterable[str | Sequence[Any]],
    *settings: int | None,
    on_progress: ProgressCallback = ignore_progress,
    **keywords: int | None,
) -> Comparison:
    """Compare the first of `models` with each other one, on (text, reference) pairs or on texts.

    A name or path in `models` is loaded. The search settings apply to every model.
    """
    from ptrgen.analysis.comparison.result import compare_engines
    from ptrgen.analysis.example_results import parse_cases

    if isinstance(models, str | Model) or isinstance(pairs, str | PathLike):
        raise InputError(
            "compare_models takes a list of models and a list of pairs. For a file of pairs, pass "
            "ptrgen.read_pairs(path)."
        )
    options = SearchOptions.from_arguments(settings, keywords)
    cases = parse_cases(pairs, needs_reference=False)
    loaded_models = [model if isinstance(model, Model) else load(model) for model in models]
    engines = [(model.engine.with_options(options), model.card.step) for model in loaded_models]
    return compare_engines(engines, cases, on_progress)


def read_pairs(
    path: str | PathLike[str],
    targets: str | PathLike[str] | None = None,
    *,
    on_notice: Callable[[str], object] = print,
    **table_options: Any,
) -> list[tuple[str, list[str]]]:
    """Return each distinct text of a file with its references, as the commands read them.

    `targets` is a line-aligned second file. The keywords are the fields of `TableOptions`.
    """
    from ptrgen.data import pairs

    dataset = pairs.read_pairs(
        (Path(path), Path(targets)) if targets else Path(path),
        validate_model(TableOptions, table_options),
        truncate=limits.MAX_TEXT_CHARACTERS,  # keep long texts, which a model may truncate
        needs_target=False,
    )
    for notice in dataset.format_notices():
        on_notice(notice)
    return dataset.group_references()


def wrap(
    network: Network,
    vocabulary: Sequence[str],
    *,
    source_vocabulary: Sequence[str] | None = None,
    specials: tuple[str, str, str, str] = SPECIAL_TOKENS,
    tokenizer: str = "spaces",
    source_markers: tuple[str, str] = ("", ""),
    max_steps: int = 100,
    name: str = "wrapped",
    device: str = "auto",
) -> Model:
    """Add search, scoring and what-ifs to any network that has `encode` and `step`.

    Runs a trial step immediately, and raises `InputError` if the network violates the protocol.
    `specials` are the padding, unknown, start and stop tokens of its vocabularies. `source_markers`
    are the tokens, if any, that the network expects before and after a text.
    """
    from ptrgen.analysis import protocol_checks

    special_tokens = SpecialTokens(*specials)
    if missing := [
        token for token in (special_tokens.sos, special_tokens.eos) if token not in vocabulary
    ]:
        raise InputError(
            f"The vocabulary has no {missing[0]} entry. Set its special tokens in specials."
        )
    if tokenizer not in _WRAP_TOKENIZERS or not 1 <= max_steps <= limits.MAX_OUTPUT_STEPS:
        raise InputError(
            f"tokenizer must be {' or '.join(_WRAP_TOKENIZERS)}, "
            f"and max_steps 1 to {limits.MAX_OUTPUT_STEPS}."
        )
    target_vocab = Vocabulary(vocabulary, special_tokens)
    source_vocab = Vocabulary(source_vocabulary or vocabulary, special_tokens)
    if missing := [
        marker for marker in source_markers if marker and marker not in source_vocab.words
    ]:
        raise InputError(f"The source vocabulary has no entry for the marker {missing[0]}.")
    text_tokenizer = make_tokenizer(*_WRAP_TOKENIZERS[tokenizer], source_vocab, source_markers)
    codec = TextCodec(target_vocab, source_vocab, text_tokenizer)
    origin = Origin(type(network).__name__, is_user_owned=True)
    engine = Engine(name, network, codec, SearchSettings(max_length=max_steps), origin)
    required_members = "encode", "step", "switch_term_names", "has_coverage"
    if missing := [member for member in required_members if not hasattr(network, member)]:
        raise InputError(
            f"The network has no {missing[0]}. It needs {', '.join(required_members)}."
        )
    if isinstance(network.switch_term_names, str):
        raise InputError('switch_term_names must be a tuple, such as ("gate",) with its comma.')
    engine = engine.move_to_device(select_device(device))
    protocol_checks.validate_network(engine)
    return Model(engine)
