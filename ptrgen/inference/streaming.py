"""Decodes any number of texts in order, in chunks of bounded size."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from ptrgen.core.errors import InputError
from ptrgen.inference.batching import decode_sources
from ptrgen.inference.engine import Engine
from ptrgen.text.codec import EncodedSource
from ptrgen.text.tokenizer import is_blank

# Chunks double in size, so that a slow model writes its first outputs soon.
_FIRST_CHUNK_TOKENS, _MAX_CHUNK_TOKENS = 1_000, 64_000


def iter_output_chunks(
    engine: Engine, numbered_texts: Iterable[tuple[int, str]], on_notice: Callable[[str], object]
) -> Iterator[list[str]]:
    """Yield one output per (line number, text). A blank text gives an empty output.

    The notices count all texts, so `on_notice` is called after the last chunk.
    """
    notice_counts: Counter[str | None] = Counter()
    text_count = 0
    for chunk in _iter_source_chunks(engine, numbered_texts):
        sources = list(filter(None, chunk))
        notice_counts.update(engine.count_input_notices(sources))
        text_count += len(sources)
        outputs = iter(decode_sources(engine, sources))
        yield [next(outputs).text if source else "" for source in chunk]
    for notice in engine.format_input_notices(notice_counts, text_count):
        on_notice(notice)


def _iter_source_chunks(
    engine: Engine, numbered_texts: Iterable[tuple[int, str]]
) -> Iterator[list[EncodedSource | None]]:
    chunk: list[EncodedSource | None] = []
    token_count, max_token_count = 0, _FIRST_CHUNK_TOKENS
    for line_number, text in numbered_texts:
        try:
            is_empty = isinstance(text, str) and is_blank(text)
            source = None if is_empty else engine.encode_source(text)
        except InputError as error:
            raise InputError(f"Line {line_number}: {error}") from None
        chunk.append(source)
        token_count += len(source.ids) if source else 1
        if token_count >= max_token_count:
            yield chunk
            chunk, token_count = [], 0
            max_token_count = min(2 * max_token_count, _MAX_CHUNK_TOKENS)
    yield chunk
