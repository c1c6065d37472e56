"""Input size limits. Larger inputs are rejected; only `truncate` shortens one, with a notice."""

from ptrgen.core.errors import InputError

MAX_SOURCE_TOKENS = 1_000
MAX_REFERENCE_TOKENS = 200
MAX_TEXT_CHARACTERS = 100_000  # per text or reference
MAX_TOKEN_CHARACTERS = 1_000
MAX_BEAM_WIDTH = 16
MAX_OUTPUT_STEPS = 1_000
MAX_ABLATED_HEADS = 4_096
MAX_NGRAM_SIZE = 20  # for `no_repeat_ngram`
MAX_CALCULATOR_WORDS = 60  # per input field
MAX_LESSON_BYTES = 400_000
MAX_DATA_FILE_BYTES = 4_000_000_000  # decompressed
MAX_UPLOAD_BYTES = 500_000_000
EXPORT_TIMEOUT_SECONDS = 20  # per image
MAX_UPLOAD_FILES = 12
MAX_PAGE_EXAMPLES = 5_000  # rows of a data set on the Checkpoints page
MAX_PAGE_DATA_BYTES = 30_000_000  # decompressed
MAX_USER_STORAGE_BYTES = 1_000_000_000  # saved work per user on a shared server
MAX_TOTAL_STORAGE_BYTES = 20_000_000_000
STORAGE_RETENTION_DAYS = 30  # since the last visit


def check_length(label: str, token_count: int, limit: int, hint: str = "") -> None:
    """Raise `InputError` if `token_count` is 0 or exceeds `limit`."""
    if token_count == 0:
        raise InputError(f"The {label} is empty.")
    if token_count > limit:
        raise InputError(f"The {label} has {token_count:,} tokens; the limit is {limit:,}.{hint}")


def check_characters(label: str, text: str) -> None:
    """Raise `InputError` if `text` is too long. Call this before the costlier tokenization."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"The {label} has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}."
        )
