"""The interface that search and scoring require of a network."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from ptrgen.core.run_options import Head

# All tensors are batch-first, so that search can repeat and drop rows.
Memory = tuple[Tensor, ...]
State = tuple[Tensor, ...]


class StepOutput(NamedTuple):
    log_attention: Float[Tensor, "batch source"]
    logits: Float[Tensor, "batch vocab"] | None  # None only from `ExtendedNetwork.advance`
    # The terms sum to the logit of p_gen. None if the network has no pointer.
    switch_terms: Float[Tensor, "batch terms"] | None
    # Set only if the network has a separate copy attention.
    log_copy_attention: Float[Tensor, "batch source"] | None = None
    # Additional weights over the source to visualize, by name, such as per-head attention.
    maps: Mapping[str, Float[Tensor, "batch source"]] | None = None
    # The input of `ExtendedNetwork.compute_logits`, if the network defers its logits.
    features: Float[Tensor, "batch features"] | None = None


class Network(Protocol):
    """A network stores no per-input state, so concurrent sessions can share one instance."""

    @property
    def switch_term_names(self) -> tuple[str, ...]:
        """One name per column of `switch_terms`; empty without a pointer."""

    @property
    def has_coverage(self) -> bool: ...

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        """Encode the source. Return the constant memory and the initial decoder state."""

    def step(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        """Run one decoder step, attending only to positions where `visible` is true."""


class Capabilities(NamedTuple):
    """What a network offers beyond `Network`. It declares this in an optional `capabilities`."""

    defers_logits: bool = False  # implements `advance` and `compute_logits`
    has_heads: bool = False  # `StepOutput.maps` has a map for each attention head
    can_ablate_heads: bool = False  # implements `ablate_heads`
    has_state_vectors: bool = False  # implements `get_state_vectors`
    scores_in_one_pass: bool = False  # implements `score_source_variants`
    is_decoder_only: bool = False  # the weights over the source exclude the output's share
    row_memory_factor: int = 1  # memory use of one batch row, relative to the native network


class StateVectors(NamedTuple):
    """The vectors that the network diagram draws, for one source."""

    encoder_states: Float[Tensor, "source encoder"]
    decoder_states: Float[Tensor, "steps hidden"]
    contexts: Float[Tensor, "steps encoder"]
    sizes: dict[str, int]


class ExtendedNetwork(Network, Protocol):
    """The optional methods. Each may be called only if `Capabilities` declares it."""

    def advance(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        """Like `step`, but return `features` in place of `logits`, which dominate the cost."""

    def compute_logits(
        self, features: Float[Tensor, "batch features"]
    ) -> Float[Tensor, "batch vocab"]: ...

    def ablate_heads(self, heads: Collection[Head]) -> Network:
        """Return a network with shared weights in which `heads` still attend, but output zeros."""

    def score_source_variants(
        self, sources: Sequence[list[int]], target_ids: list[int], steps: Sequence[Sequence[int]]
    ) -> Iterator[tuple[int, list[float]]]:
        """Yield each row index, with the log probabilities of `target_ids` at the row's `steps`.

        `sources[0]` is the original. The other rows have `<unk>` at the positions to hide.
        """

    def get_state_vectors(
        self, memory: Memory, features: Float[Tensor, "steps features"]
    ) -> StateVectors: ...


class DeferredLogitsNetwork(nn.Module):
    """Base class that derives `step` from `advance` and `compute_logits`."""

    capabilities = Capabilities(defers_logits=True)

    def step(self: Any, *inputs: Any, **named_inputs: Any) -> tuple[StepOutput, State]:
        output, state = self.advance(*inputs, **named_inputs)
        return output._replace(logits=self.compute_logits(output.features)), state
