"""Per-run statistics for the health checks, collected from a model or a recorded trace."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from ptrgen.core.trace import Trace
from ptrgen.inference.batching import decode_sources
from ptrgen.inference.engine import Engine, with_inference_context
from ptrgen.inference.incremental_decoder import IncrementalDecoder


class RunStatistics(NamedTuple):
    unit: str  # display name of a token, such as "word" or "character"
    source: Sequence[str]
    source_unk_count: int  # source tokens that the encoder read as <unk>
    output: Sequence[str]
    output_unk_count: int
    p_gens: list[float]  # per step, stop step included; empty without a pointer
    attention: Float[Tensor, "steps source"]
    is_decoder_only: bool  # its attention over the source does not sum to 1


def collect_from_trace(trace: Trace) -> RunStatistics:
    return RunStatistics(
        unit=trace.unit,
        source=trace.source,
        source_unk_count=sum(trace.source_unk_mask),
        output=[step.token for step in trace.words],
        output_unk_count=sum(step.is_unk for step in trace.words),
        p_gens=[step.p_gen for step in trace.steps if step.p_gen is not None],
        attention=torch.tensor([step.attention for step in trace.steps]),
        is_decoder_only=trace.is_decoder_only,
    )


@with_inference_context
def collect_from_model(engine: Engine, texts: Sequence[str]) -> list[RunStatistics]:
    """Decode `texts` greedily in one batch, which is much faster than tracing each text."""
    sources = [engine.encode_source(text) for text in texts]
    outputs = decode_sources(engine.with_search_settings(beam=1), sources)
    eos = engine.vocabulary.eos
    ids = [output.ids if output.cut_off else [*output.ids, eos] for output in outputs]
    decoder = IncrementalDecoder(engine, sources)
    steps = [
        (step.log_attention.exp(), step.switch_logit.sigmoid())
        for step in decoder.run_teacher_forcing(decoder.pad_rows(ids))
    ]
    attention, p_gens = (torch.stack(part, dim=1).cpu() for part in zip(*steps, strict=True))
    return [
        RunStatistics(
            unit=engine.tokenizer.unit,
            source=source.tokenized.tokens,
            source_unk_count=source.encoder_ids.count(engine.codec.source_vocabulary.unk),
            output=output.tokens,
            output_unk_count=output.ids.count(engine.vocabulary.unk),
            p_gens=p_gens[i, : len(ids[i])].tolist() if engine.has_pointer else [],
            attention=attention[i, : len(ids[i]), : len(source.ids)],
            is_decoder_only=engine.capabilities.is_decoder_only,
        )
        for i, (source, output) in enumerate(zip(sources, outputs, strict=True))
    ]
