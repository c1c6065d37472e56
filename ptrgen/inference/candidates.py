"""Selection of the candidate tokens that a trace stores for each step."""

from collections.abc import Container, Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int
from torch import Tensor

from ptrgen.core.trace import TOP_K, BlockReason, Candidate
from ptrgen.inference.engine import Engine
from ptrgen.inference.incremental_decoder import Distributions
from ptrgen.text.codec import EncodedSource


def build_candidates(
    engine: Engine,
    source: EncodedSource,
    distributions: Distributions,
    pointer_weights: Float[Tensor, "steps source"],
    required_ids: Sequence[Sequence[int]],
    blocked: Sequence[Mapping[int, BlockReason]],
) -> list[dict[int, Candidate]]:
    """Return each step's candidates by id, in descending order of probability.

    They include `required_ids` and every token that is in the top `TOP_K` for some p_gen.
    """
    generator_k = min(TOP_K + max(map(len, blocked)), distributions.p_vocab.size(1))
    generator_top_ids = distributions.p_vocab.topk(generator_k).indices.tolist()
    tables = [table.cpu().numpy() for table in distributions]
    source_ids, weights = np.array(source.ids), pointer_weights.cpu().numpy()

    candidates_by_step = []
    for t, (step_required_ids, step_blocked) in enumerate(zip(required_ids, blocked, strict=True)):
        rows = [table[t] for table in tables]
        pool = np.union1d(source_ids, generator_top_ids[t])
        ids = np.union1d(
            _select_top_k_union(pool, rows[0][pool], rows[1][pool], step_blocked), step_required_ids
        )
        probabilities = rows[-1]
        step_candidates = {}
        for token_id in ids[(-probabilities[ids]).argsort(kind="stable")].astype(int).tolist():
            (positions,) = (source_ids == token_id).nonzero()
            position = int(positions[weights[t, positions].argmax()]) if len(positions) else None
            token, text = engine.codec.decode_token(token_id, source, position, first=t == 0)
            step_candidates[token_id] = Candidate(
                token=token,
                text=text,
                id=token_id,
                rank=1 + int(np.count_nonzero(probabilities > probabilities[token_id])),
                blocked=step_blocked.get(token_id),
                **{
                    name: float(row[token_id])
                    for name, row in zip(Distributions._fields, rows, strict=True)
                },
            )
        candidates_by_step.append(step_candidates)
    return candidates_by_step


def _select_top_k_union(
    ids: Int[np.ndarray, " pool"],
    p_vocab: Float[np.ndarray, " pool"],
    p_pointer: Float[np.ndarray, " pool"],
    blocked: Container[int],
) -> list[int]:
    """Return the ids that can be in the top `TOP_K` for some value of p_gen.

    A token is excluded once `TOP_K` unblocked tokens outrank it in both distributions. The result
    is short even for a long source, and gives the exact top of the mixture at any p_gen.
    """
    selected_ids: list[int] = []
    top_pointer_probabilities: list[float] = []
    order = np.lexsort((-p_pointer, -p_vocab))
    order = order[p_vocab[order] + p_pointer[order] > 0]
    for token_id, pointer_probability in zip(
        ids[order].tolist(), p_pointer[order].tolist(), strict=True
    ):
        if (
            len(top_pointer_probabilities) < TOP_K
            or pointer_probability > top_pointer_probabilities[0]
        ):
            selected_ids.append(token_id)
            if token_id not in blocked:
                top_pointer_probabilities = sorted(
                    [*top_pointer_probabilities, pointer_probability]
                )[-TOP_K:]
    return selected_ids
