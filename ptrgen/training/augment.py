"""Batch augmentations that prepare a model for text unlike its training data.

Training only compares temporary ids for equality, so augmented ids need not be contiguous.
"""

import numpy as np
import torch
from torch.nn.functional import pad

from ptrgen.core import limits
from ptrgen.text.vocabulary import EOS, PAD, UNK, Vocabulary
from ptrgen.training.batches import Batch

_MAX_APPENDED_TOKENS = 250
_MAX_FRAGMENT_LENGTH = 5


class Augmenter:
    def __init__(self, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
        self._rng = rng
        self._vocab_size = len(vocabulary)
        self._first_free_id = self._vocab_size + limits.MAX_SOURCE_TOKENS
        self._initials = np.array([ord(word[0]) for word in vocabulary.words] + [0])

    def hide_words(self, batch: Batch, rate: float) -> Batch:
        """Make about `rate` of the known source words unknown, so that they must be copied.

        Most rows lose few words and some lose many, as happens with text on a new subject.
        """
        source, target = batch.source.numpy(), batch.target.numpy()
        matches = source[:, :, None] == target[:, None, :]
        generated = ~matches.any(1) & (target > EOS)
        # Hiding "announced" would leave "announces" to be guessed, which teaches invention.
        source_initials, target_initials = (
            self._initials.take(ids, mode="clip") for ids in (source, target)
        )
        is_cue = (source_initials[:, :, None] == target_initials[:, None, :]) & generated[:, None]

        rates = self._rng.gamma(shape=0.25, scale=4 * rate, size=(len(source), 1))
        is_selected = self._rng.random(source.shape) < rates
        is_selected &= (source > EOS) & (source < self._vocab_size) & ~is_cue.any(2)

        # A word is hidden everywhere in its row, or nowhere.
        row_keys = np.arange(len(source))[:, None] * self._first_free_id
        hidden_keys = (source + row_keys)[is_selected]
        return Batch(
            *(
                torch.from_numpy(ids + np.isin(ids + row_keys, hidden_keys) * self._first_free_id)
                for ids in (source, target)
            )
        )

    def append_text(self, batch: Batch, rate: float) -> Batch:
        """In `rate` of the batches, append the sources of other rows to each source.

        This teaches a model of first sentences to stay with the first one in a paragraph.
        """
        source = batch.source
        max_appended_rows = min(_MAX_APPENDED_TOKENS // source.size(1), len(source) - 1)
        if max_appended_rows < 1 or self._rng.random() >= rate:
            return batch
        appended = torch.cat(
            [source.roll(i + 1, 0) for i in range(self._rng.integers(max_appended_rows) + 1)], 1
        )
        # Another row's temporary ids stand for other words than this row's.
        appended = appended.masked_fill(appended >= self._vocab_size, 3 * self._first_free_id)
        joined = torch.cat([source, appended], dim=1)
        padding_last = (joined == PAD).byte().argsort(dim=1, stable=True)
        return Batch(joined.gather(1, padding_last), batch.target)

    def sample_fragments(self, batch: Batch, rate: float) -> Batch:
        """In `rate` of the batches, replace each pair by an identity pair: a span of its target.

        Without these, a model trained only on sentences loops on very short inputs.
        """
        if self._rng.random() >= rate:
            return batch
        words = batch.target.masked_fill(batch.target == UNK, 3 * self._first_free_id)
        available = (words > EOS).sum(1).numpy()
        lengths = np.minimum(self._rng.integers(1, _MAX_FRAGMENT_LENGTH + 1, len(words)), available)
        starts = self._rng.integers(available - lengths + 1)
        offsets, ends = torch.arange(lengths.max()), torch.from_numpy(lengths)[:, None]
        positions = (torch.from_numpy(starts)[:, None] + offsets).clamp(max=words.size(1) - 1)
        source = words.gather(1, positions).masked_fill(offsets >= ends, PAD)
        return Batch(source, pad(source, (0, 1), value=PAD).scatter(1, ends, EOS))
