"""The base class of subword tokenizers, whose pieces are displayed with their marks."""

from collections.abc import Sequence

from ptrgen.core.tokens import Span
from ptrgen.text.tokenizer import Tokenized, Tokenizer


class SubwordTokenizer(Tokenizer):
    unit = "token"
    is_subword = True

    def __init__(self) -> None:
        super().__init__(keep_case=True)

    def split_with_spans(self, text: str) -> list[tuple[str, Span]]:
        raise NotImplementedError

    def find_spans(self, text: str) -> list[Span]:
        return [span for _, span in self.split_with_spans(text)]

    def split(self, text: str) -> list[str]:
        return [piece for piece, _ in self.split_with_spans(text)]

    def normalize(self, typed: str) -> str:
        return typed

    def predict_spacing(self, typed: Sequence[str], source: Tokenized | None = None) -> list[bool]:
        return self.choose_spaces(typed, ())
