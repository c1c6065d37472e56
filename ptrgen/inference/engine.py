"""`Engine`: everything that inference needs of one model."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from typing import Concatenate, NamedTuple, Self, cast

import torch

from ptrgen.core.run_options import SEARCH_SETTING_RANGES, SearchOptions, SearchSettings
from ptrgen.inference.beam import Beam
from ptrgen.inference.device import get_device_lock, use_full_precision
from ptrgen.inference.protocol import Capabilities, ExtendedNetwork, Network
from ptrgen.text.codec import EncodedSource, TextCodec
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.text.vocabulary import Vocabulary

# Maps the output ids so far and one row of scores to the scores that search ranks by.
ScoreProcessor = Callable[[list[int], torch.Tensor], torch.Tensor]

_eval_mode_lock = threading.RLock()
_CPU = torch.device("cpu")


class Origin(NamedTuple):
    """The program that a model comes from. The defaults describe ptrgen itself."""

    architecture: str = "ptrgen"
    variant: tuple[str, ...] = ()
    create_beam: Callable[..., Beam] = Beam  # takes the positional fields of `Beam`
    # Takes a source's `encoder_ids` and the search settings.
    create_score_processor: Callable[[list[int], SearchSettings], ScoreProcessor] | None = None
    search_notes: tuple[str, ...] = ()  # added to each trace whose output was searched for
    # Default search settings of the program that wrote an imported checkpoint, which stores none.
    program_search: SearchSettings | None = None
    is_user_owned: bool = False  # the user owns the network and may continue to train it
    notices: tuple[str, ...] = ()  # reported with every trace, decoding and evaluation


_NATIVE_ORIGIN = Origin()


@dataclass(frozen=True)
class Engine:
    name: str
    network: Network
    codec: TextCodec
    search: SearchSettings
    origin: Origin = _NATIVE_ORIGIN
    device: torch.device = _CPU

    @property
    def vocabulary(self) -> Vocabulary:
        return self.codec.vocabulary

    @property
    def tokenizer(self) -> Tokenizer:
        return self.codec.tokenizer

    @property
    def has_pointer(self) -> bool:
        return bool(self.network.switch_term_names)

    @property
    def capabilities(self) -> Capabilities:
        return getattr(self.network, "capabilities", Capabilities())

    @property
    def extended_network(self) -> ExtendedNetwork:
        """The network, typed for the optional methods that `capabilities` declares."""
        return cast(ExtendedNetwork, self.network)

    def get_forced_id(self, step: int) -> int | None:
        """Return the id that `first_token` or `ends_by_force` forces at `step`, if any."""
        if self.search.ends_by_force and step == self.search.max_length - 1:
            return self.vocabulary.eos
        first_token = self.search.first_token
        return self.vocabulary.get_marker_id(first_token) if first_token and step == 0 else None

    def get_scoring_id(self, target_id: int) -> int:
        """Return `target_id`, or the <unk> id if it is an OOV id and there is no pointer."""
        is_reachable = self.has_pointer or target_id < len(self.vocabulary)
        return target_id if is_reachable else self.vocabulary.unk

    def get_parameters(self) -> dict[str, torch.Tensor]:
        """Return the parameters by name, or {} if the network is not a torch module."""
        network: object = self.network
        if not self.origin.is_user_owned:  # some of ptrgen's networks are adapters of a `model`
            network = getattr(network, "model", network)
        return dict(network.named_parameters()) if isinstance(network, torch.nn.Module) else {}

    def with_search_settings(self, **overrides: int | None) -> Self:
        """Return an engine with `overrides` applied to `search`. None values are ignored."""
        search = self.search.with_overrides(overrides)
        return self if search is self.search else replace(self, search=search)

    def with_options(self, options: SearchOptions) -> Self:
        """Return an engine with the search settings that `options` sets."""
        return self.with_search_settings(**options.model_dump(include=set(SEARCH_SETTING_RANGES)))

    def move_to_device(self, device: torch.device) -> Self:
        """Move the network to `device` in place, and return an engine for that device."""
        network: object = self.network
        if isinstance(network, torch.nn.Module):
            with get_device_lock(device):
                network.to(device)
            if not self.origin.is_user_owned:
                network.eval()
        return replace(self, device=device)

    def encode_source(self, text: str) -> EncodedSource:
        """Encode `text`, truncated as `search` says."""
        return self.codec.encode_source(text, self.search.truncate)

    def get_input_notices(self, sources: Sequence[EncodedSource]) -> list[str]:
        """Return the model's notices, and the counted tokenization and truncation notices."""
        return self.format_input_notices(self.count_input_notices(sources), len(sources))

    def count_input_notices(self, sources: Sequence[EncodedSource]) -> Counter[str | None]:
        notice_counts = Counter(
            self.tokenizer.get_notice(source.tokenized.text) for source in sources
        )
        truncation_notice = f"The model read only the first {self.search.truncate:,} tokens."
        notice_counts[truncation_notice] = sum(source.unread_tokens > 0 for source in sources)
        return notice_counts

    def format_input_notices(self, notice_counts: Counter[str | None], total: int) -> list[str]:
        return list(self.origin.notices) + [
            f"{count:,} of {total:,} texts: {notice}"
            for notice, count in notice_counts.items()
            if notice and count
        ]


@contextmanager
def _use_eval_mode(engine: Engine) -> Iterator[None]:
    """Put a user-owned network in eval mode, and restore each submodule's mode on exit."""
    network: object = engine.network
    if not engine.origin.is_user_owned or not isinstance(network, torch.nn.Module):
        yield
        return
    with _eval_mode_lock:
        modes = {module: module.training for module in network.modules()}
        network.eval()
        try:
            yield
        finally:
            for module, mode in modes.items():
                module.training = mode


def with_inference_context[**P, R](
    function: Callable[Concatenate[Engine, P], R],
) -> Callable[Concatenate[Engine, P], R]:
    """Decorate `function` to run in eval mode at full precision, holding the MPS device lock."""

    @wraps(function)
    def call_in_context(engine: Engine, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with (
            get_device_lock(engine.device),
            use_full_precision(engine.device),
            torch.autocast(engine.device.type, enabled=False),
            _use_eval_mode(engine),
            torch.inference_mode(),
        ):
            return function(engine, *args, **kwargs)

    return call_in_context
