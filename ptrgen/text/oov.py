"""The extended vocabulary: temporary ids for the out-of-vocabulary (OOV) words of one source."""

from collections.abc import Iterable, Sequence

from ptrgen.core.tokens import TargetKind
from ptrgen.text.vocabulary import Vocabulary

TARGET_KIND_LABELS: dict[TargetKind, str] = {
    "both": "both",
    "vocab_only": "vocabulary only",
    "source_only": "source only",
    "neither": "neither",
}


class OOVHandler:
    """Maps words to extended ids and back. It stores no per-example state."""

    def __init__(self, vocab: Sequence[str] | Vocabulary) -> None:
        self.vocab = vocab if isinstance(vocab, Vocabulary) else Vocabulary(vocab)

    def extend(self, tokens: Iterable[str]) -> tuple[list[int], list[str]]:
        """Return extended ids and OOV words. OOV ids start at `len(vocab)`, in source order."""
        vocab_ids, vocab_size = self.vocab.ids, len(self.vocab)
        oov_ids: dict[str, int] = {}
        ids = [
            vocab_ids[word]
            if word in vocab_ids
            else oov_ids.setdefault(word, vocab_size + len(oov_ids))
            for word in tokens
        ]
        return ids, list(oov_ids)

    def process_source(self, tokens: Iterable[str]) -> tuple[list[int], list[str], list[str]]:
        """Return extended ids, OOV words, and the extended vocabulary ordered by id."""
        ids, oov_words = self.extend(tokens)
        return ids, oov_words, self.vocab.words + oov_words

    def process_target(self, tokens: Iterable[str], oov_words: Sequence[str]) -> list[int]:
        """Return extended ids. An OOV token that is not in `oov_words` maps to `<unk>`."""
        oov_ids = {word: i for i, word in enumerate(oov_words, len(self.vocab))}
        vocab_ids, unk = self.vocab.ids, self.vocab.unk
        return [vocab_ids[word] if word in vocab_ids else oov_ids.get(word, unk) for word in tokens]

    def decode_output(self, ids: Iterable[int], oov_words: Sequence[str]) -> list[str]:
        """Return the word for each id. An id outside the extended vocabulary gives `<unk>`."""
        words, vocab_size = self.vocab.words, len(self.vocab)
        oov_by_id = dict(enumerate(oov_words, vocab_size))
        unk = self.vocab.specials.unk
        return [words[i] if 0 <= i < vocab_size else oov_by_id.get(i, unk) for i in map(int, ids)]

    def classify_target(self, target_id: int, source_ids: Sequence[int]) -> TargetKind:
        """Return whether `target_id` is in the vocabulary, in `source_ids`, both or neither."""
        if target_id in source_ids:
            return "both" if target_id < len(self.vocab) else "source_only"
        in_vocab = target_id < len(self.vocab) and target_id != self.vocab.unk
        return "vocab_only" if in_vocab else "neither"
