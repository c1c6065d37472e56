"""Reference implementations of the exercises, and small inputs that expose common mistakes.

Each exercise's cases are ordered by size, so the first failing case is the smallest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, tensor
from torch.func import functional_call

from ptrgen.model.attention import compute_attention_weights
from ptrgen.model.loss import compute_coverage_loss, compute_step_loss
from ptrgen.model.mixture import mix_distributions
from ptrgen.model.switch import CopySwitch
from ptrgen.text.oov import OOVHandler
from ptrgen.text.vocabulary import SPECIAL_TOKENS


class Case(NamedTuple):
    description: str
    inputs: dict[str, Any]
    # The MISTAKES key reported for a non-finite result. Set only on numerically extreme cases.
    non_finite_mistake: str = ""
    is_exact: bool = True  # False if correct implementations can differ, e.g. by epsilon


class Exercise(NamedTuple):
    expected: Callable[..., Any]
    cases: list[Case]


def compute_mean_loss(
    final: Float[Tensor, "batch steps words"],
    targets: Int[Tensor, "batch steps"],
    mask: Bool[Tensor, "batch steps"],
) -> Float[Tensor, ""]:
    return compute_step_loss(final, targets)[mask].mean()


def compute_p_gen(
    context: Tensor, state: Tensor, x: Tensor, w_c: Tensor, w_s: Tensor, w_x: Tensor, b: Tensor
) -> Float[Tensor, "batch 1"]:
    weights = {"w_c.weight": w_c[None], "w_s.weight": w_s[None], "w_x.weight": w_x[None], "b": b}
    with torch.device("meta"):  # functional_call replaces the module's weights
        module = CopySwitch(len(w_s), len(w_x), len(w_c))
    return functional_call(module, weights, (context, state, x))


def compute_extended_ids(tokens: list[str], vocab: dict[str, int]) -> tuple[list[int], list[str]]:
    return OOVHandler(list(vocab)).extend(tokens)


def _make_attention_case(
    description: str, scores: list[list[float]], lengths: list[int], non_finite_mistake: str = ""
) -> Case:
    mask = torch.arange(len(scores[0])) < tensor(lengths)[:, None]
    return Case(description, {"scores": tensor(scores), "mask": mask}, non_finite_mistake)


def _make_mixture_case(
    description: str, p_gens: list[float], attention: list[list[float]], ids: list[list[int]]
) -> Case:
    p_vocab = tensor([[0.1, 0.2, 0.3, 0.4], [0.05, 0.15, 0.55, 0.25], [0.3, 0.1, 0.2, 0.4]])
    inputs = {
        "p_gen": tensor(p_gens)[:, None],
        "p_vocab": p_vocab[: len(p_gens)],
        "attention": tensor(attention),
        "source_ids": tensor(ids),
        "n_oov": max(0, max(map(max, ids)) - 3),
    }
    return Case(description, inputs)


def _make_loss_case(
    description: str,
    targets: list[list[int]],
    distribution: list[float] | None = None,
    is_exact: bool = True,
) -> Case:
    """Target id 0 is padding. If `distribution` is set, every step uses it."""
    ids = tensor(targets)
    distributions = tensor([[0.1, 0.2, 0.3, 0.4], [0.25, 0.05, 0.6, 0.1], [0.15, 0.5, 0.2, 0.15]])
    steps = torch.arange(ids.numel()).view_as(ids)
    final = (
        distributions[(steps + steps // 3) % 3]
        if distribution is None
        else tensor(distribution).repeat(*ids.shape, 1)
    )
    inputs = {"final": final, "targets": ids, "mask": ids != 0}
    return Case(description, inputs, "" if distribution is None else "log_of_zero", is_exact)


def _make_switch_case(description: str, batch_size: int) -> Case:
    vectors = {
        "context": [[0.5, -1.0, 2.0], [1.0, 0.3, -0.5]],
        "state": [[1.0, 0.5], [-2.0, 0.4]],
        "x": [[-1.0, 0.2, 0.4, 1.0], [0.7, 0.1, -0.3, 0.6]],
    }
    weights = {
        "w_c": [0.4, 0.1, -0.3],
        "w_s": [0.6, -0.2],
        "w_x": [0.3, 0.5, -0.4, 0.1],
        "b": [0.7],
    }
    inputs = {name: tensor(values[:batch_size]) for name, values in vectors.items()}
    return Case(description, inputs | {name: tensor(values) for name, values in weights.items()})


def _make_ids_case(description: str, text: str) -> Case:
    vocab = {word: i for i, word in enumerate([*SPECIAL_TOKENS, "the", "met"])}
    return Case(description, {"tokens": text.split(), "vocab": vocab})


_ATTENTION_STEPS = [[0.7, 0.2, 0.1], [0.45, 0.4, 0.15], [0.12, 0.05, 0.83]]

EXERCISES = {
    "attention": Exercise(
        compute_attention_weights,
        [
            _make_attention_case("two positions", [[1.0, 2.0]], [2]),
            _make_attention_case("the last position is padding", [[1.0, 2.0, 0.5]], [2]),
            _make_attention_case(
                "two rows with different padding", [[1.0, -1.0, 3.0], [0.5, 2.0, -1.5]], [2, 3]
            ),
            _make_attention_case("large scores", [[1000.0, 999.0]], [2], "overflow"),
            _make_attention_case("very negative scores", [[-1000.0, -999.0]], [2], "overflow"),
            _make_attention_case(
                "rows of very different scores",
                [[500.0, 499.0], [-500.0, -498.0]],
                [2, 2],
                "overflow",
            ),
        ],
    ),
    "switch": Exercise(
        compute_p_gen, [_make_switch_case("one row", 1), _make_switch_case("two rows", 2)]
    ),
    "extended_ids": Exercise(
        compute_extended_ids,
        [
            _make_ids_case("known words", "the met"),
            _make_ids_case("one unknown word", "zorp met"),
            _make_ids_case("an unknown word that occurs twice", "zorp met zorp"),
            _make_ids_case("two unknown words", "the zorp met blick zorp"),
            _make_ids_case("a new text, whose ids start again", "quux"),
        ],
    ),
    "mixture": Exercise(
        mix_distributions,
        [
            _make_mixture_case("two known words", [0.25], [[0.6, 0.4]], [[2, 3]]),
            _make_mixture_case("an out-of-vocabulary word", [0.25], [[0.6, 0.4]], [[2, 4]]),
            _make_mixture_case("a word that occurs twice", [0.25], [[0.5, 0.2, 0.3]], [[2, 3, 2]]),
            _make_mixture_case(
                "an out-of-vocabulary word that occurs twice", [0.6], [[0.5, 0.2, 0.3]], [[4, 5, 4]]
            ),
            _make_mixture_case(
                "rows with two, one and no out-of-vocabulary words, and padding",
                [0.25, 0.6, 0.9],
                [[0.5, 0.2, 0.3], [0.1, 0.9, 0.0], [1.0, 0.0, 0.0]],
                [[4, 2, 5], [3, 4, 0], [2, 0, 0]],
            ),
        ],
    ),
    "loss": Exercise(
        compute_mean_loss,
        [
            _make_loss_case("one step", [[2]]),
            _make_loss_case("two steps", [[3, 2]]),
            _make_loss_case("the last step is padding", [[3, 2, 0]]),
            _make_loss_case("two targets of different lengths", [[3, 2, 1], [1, 0, 0]]),
            _make_loss_case("another word has probability 0", [[2]], [0.3, 0.0, 0.5, 0.2]),
            _make_loss_case("the padding has probability 0", [[2, 0]], [0.0, 0.3, 0.5, 0.2]),
            _make_loss_case(
                "the target has probability 0", [[1]], [0.3, 0.0, 0.5, 0.2], is_exact=False
            ),
        ],
    ),
    "coverage_loss": Exercise(
        compute_coverage_loss,
        [
            Case("one step", {"attention": tensor([_ATTENTION_STEPS[:1]])}),
            Case("two steps", {"attention": tensor([_ATTENTION_STEPS[:2]])}),
            Case("three steps", {"attention": tensor([_ATTENTION_STEPS])}),
            Case("two rows", {"attention": tensor([_ATTENTION_STEPS, _ATTENTION_STEPS[::-1]])}),
        ],
    ),
}
