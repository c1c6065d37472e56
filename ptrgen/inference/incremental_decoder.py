"""Step-by-step decoding of a batch of sources."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from ptrgen.core.run_options import DEFAULT_WHAT_IF, WhatIf
from ptrgen.core.step_hook import step_callback
from ptrgen.inference.engine import Engine
from ptrgen.inference.fast.log_space import compute_target_log_shares
from ptrgen.inference.protocol import StepOutput
from ptrgen.inference.what_if import merge_logits_into_unk, override_switch_logit
from ptrgen.model.mixture import compute_pointer_distribution, extend_distribution
from ptrgen.text.codec import EncodedSource


class Distributions(NamedTuple):
    p_vocab: Float[Tensor, "rows size"]
    p_pointer: Float[Tensor, "rows size"]
    generated: Float[Tensor, "rows size"]
    copied: Float[Tensor, "rows size"]
    probability: Float[Tensor, "rows size"]  # the final distribution


class StepTensors(NamedTuple):
    """A network's output for one step, with the what-ifs applied."""

    logits: Float[Tensor, "rows vocab"]  # no columns while the network defers them
    log_attention: Float[Tensor, "rows source"]
    log_copy_attention: Float[Tensor, "rows source"]
    switch_terms: Float[Tensor, "rows terms"]  # no columns without a pointer
    switch_logit: Float[Tensor, " rows"]  # +inf without a pointer, so p_gen is 1
    source_ids: Int[Tensor, "rows source"]
    features: Float[Tensor, "rows features"]  # no columns unless the network defers its logits

    @classmethod
    def from_output(cls, output: StepOutput, source_ids: Int[Tensor, "rows source"]) -> Self:
        log_attention, logits, terms, log_copy_attention, _, features = output
        empty = log_attention[:, :0]
        if terms is None:
            terms, logit = empty, torch.full_like(log_attention[:, 0], torch.inf)
        else:
            logit = terms.sum(dim=1)
        if log_copy_attention is None:
            log_copy_attention = log_attention
        logits, features = (empty if part is None else part for part in (logits, features))
        return cls(logits, log_attention, log_copy_attention, terms, logit, source_ids, features)

    @classmethod
    def concatenate(cls, steps: Sequence[Self]) -> Self:
        """Stack `steps` along the row axis, to process all of them in one batch."""
        return cls(*map(torch.cat, zip(*steps, strict=True)))

    @property
    def has_pointer(self) -> bool:
        return self.switch_terms.size(1) > 0

    @property
    def pointer_weights(self) -> Float[Tensor, "rows source"]:
        attention = self.log_copy_attention.exp()
        return attention if self.has_pointer else torch.zeros_like(attention)

    @property
    def mixture_weights(self) -> tuple[Float[Tensor, "rows 1"], Float[Tensor, "rows 1"]]:
        """p_gen and 1 - p_gen. The latter is sigmoid(-logit), so it does not round to 0."""
        logit = self.switch_logit[:, None]
        return logit.sigmoid(), (-logit).sigmoid()

    def compute_distributions(self, size: int) -> Distributions:
        p_vocab = extend_distribution(self.logits.softmax(dim=1), size)
        p_pointer = compute_pointer_distribution(self.pointer_weights, self.source_ids, size)
        p_gen, p_copy = self.mixture_weights
        generated, copied = p_gen * p_vocab, p_copy * p_pointer
        return Distributions(p_vocab, p_pointer, generated, copied, generated + copied)

    def compute_final_distribution(self, size: int) -> Float[Tensor, "rows size"]:
        """Compute Equation 9 without materializing the pointer distribution."""
        p_gen, p_copy = self.mixture_weights
        row_count, vocab_size = self.logits.shape
        distribution = self.logits.new_empty(row_count, size)
        distribution[:, vocab_size:] = 0
        torch.mul(self.logits.softmax(dim=1), p_gen, out=distribution[:, :vocab_size])
        return distribution.scatter_add_(1, self.source_ids, p_copy * self.pointer_weights)

    def select_rows(self, indices: slice | Int[Tensor, " selected"]) -> Self:
        return type(self)(*(part[indices] for part in self))

    def compute_log_shares(
        self, ids: Int[Tensor, " rows"], unk: int
    ) -> tuple[Float[Tensor, " rows"], Float[Tensor, " rows"]]:
        logit = self.switch_logit if self.has_pointer else None
        vocab_size = self.logits.size(1)
        vocab_ids = ids.masked_fill(ids >= vocab_size, unk)
        log_p_vocab = self.logits.log_softmax(dim=1).gather(1, vocab_ids[:, None])[:, 0]
        return compute_target_log_shares(
            log_p_vocab, self.log_copy_attention, logit, self.source_ids, ids, vocab_size
        )

    def find_source_positions(self, ids: Int[Tensor, "rows words"]) -> Int[Tensor, "rows words"]:
        """Return the most attended source position of each id; arbitrary if it is absent."""
        matches = self.source_ids[:, None] == ids[..., None]
        return torch.where(matches, self.log_copy_attention[:, None].exp(), -1).argmax(dim=2)


class IncrementalDecoder:
    def __init__(
        self,
        engine: Engine,
        sources: Sequence[EncodedSource],
        what_if: WhatIf = DEFAULT_WHAT_IF,
        record_history: bool = False,
    ) -> None:
        self._engine, self._what_if, self._step_index = engine, what_if, 0
        self._is_on_cpu = engine.device.type == "cpu"
        self.extended_vocab_size = len(engine.vocabulary) + max(
            len(source.oov_words) for source in sources
        )
        self.has_spelling_variants = any(
            len(set(s.tokenized.typed)) > len(set(s.tokenized.tokens)) for s in sources
        )
        padded = self.pad_rows([source.ids for source in sources], pad_value=-1)
        mask = padded >= 0
        # Padding repeats the first id. It gets no attention, so it adds no id and no probability.
        self._source_ids = torch.where(mask, padded, padded[:, :1])
        encoder_ids = self.pad_rows([source.encoder_ids for source in sources])
        self.memory, self._state = engine.network.encode(encoder_ids, mask)
        self._visible = (
            mask.index_fill(1, self.to_tensor(what_if.hide), False) if what_if.hide else mask
        )
        self._removed_ids = self.to_tensor(ids) if (ids := engine.vocabulary.excluded_ids) else None
        self._network, self._defers_logits = (
            engine.extended_network,
            engine.capabilities.defers_logits,
        )
        self._advance = self._network.advance if self._defers_logits else self._network.step
        # Each step so far, before `with_logits`, with the network's additional maps.
        self.history: list[tuple[StepTensors, Mapping[str, Tensor]]] = []
        self._record_history = record_history
        self._source_indices, self._owns_memory = list(range(len(sources))), False

    def to_tensor(self, values: Sequence[int] | Sequence[Sequence[int]]) -> Int[Tensor, "rows ..."]:
        cpu_tensor = torch.from_numpy(np.array(values, dtype=np.int64))  # faster than torch.tensor
        return cpu_tensor if self._is_on_cpu else cpu_tensor.to(self._engine.device)

    def pad_rows(
        self, rows: Sequence[Sequence[int]], pad_value: int = 0
    ) -> Int[Tensor, "rows longest"]:
        max_length = max(map(len, rows))
        return self.to_tensor([[*row, *[pad_value] * (max_length - len(row))] for row in rows])

    def advance(self, previous_ids: Sequence[int]) -> StepTensors:
        """Run one step. Apply `with_logits` to the result before reading its `logits`."""
        step_callback.get()()
        vocab_size, unk = len(self._engine.vocabulary), self._engine.vocabulary.unk
        input_ids = self.to_tensor([i if i < vocab_size else unk for i in previous_ids])
        output, self._state = self._advance(input_ids, self.memory, self._state, self._visible)
        step = StepTensors.from_output(output, self._source_ids)
        logit = override_switch_logit(step.switch_logit, self._what_if, self._step_index)
        if logit is not step.switch_logit:
            step = step._replace(switch_logit=logit)
        self._step_index += 1
        if self._record_history:
            self.history.append((step, output.maps or {}))
        return step

    def with_logits(self, step: StepTensors) -> StepTensors:
        logits = self._network.compute_logits(step.features) if self._defers_logits else step.logits
        if self._removed_ids is not None:
            logits = merge_logits_into_unk(logits, self._removed_ids, self._engine.vocabulary.unk)
        return StepTensors(logits, *step[1:])

    def run_teacher_forcing(self, ids: Int[Tensor, "rows steps"]) -> Iterator[StepTensors]:
        """Yield one step per column of `ids`, under teacher forcing."""
        previous = [self._engine.vocabulary.sos] * len(ids)
        for current in ids.T.tolist():
            yield self.with_logits(self.advance(previous))
            previous = current

    def select_rows(self, rows: list[int]) -> None:
        """Reorder the batch to `rows`, which may repeat or omit row indices."""
        if rows == list(range(len(self._source_indices))):
            return
        index = self.to_tensor(rows)
        self._state = tuple(part.index_select(0, index) for part in self._state)
        source_indices = [self._source_indices[row] for row in rows]
        if source_indices == self._source_indices:  # the remaining tensors are per source
            return
        source_tensors = *self.memory, self._source_ids, self._visible
        if self._owns_memory and len(source_indices) <= len(self._source_indices):
            # Copy only rows whose source changed: copying all takes about 10% of search time.
            changed_rows = [
                row
                for row, source_index in enumerate(source_indices)
                if source_index != self._source_indices[row]
            ]
            for part in source_tensors if changed_rows else ():
                part[self.to_tensor(changed_rows)] = part[index[changed_rows]]
            source_tensors = tuple(part[: len(source_indices)] for part in source_tensors)
        else:
            source_tensors = tuple(part.index_select(0, index) for part in source_tensors)
            self._owns_memory = True
        self._source_indices, self.memory = source_indices, source_tensors[:-2]
        self._source_ids, self._visible = source_tensors[-2:]
