"""The final distribution: the generator's and the pointer's, mixed by the switch."""

from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad


def extend_distribution(
    p_vocab: Float[Tensor, "batch vocab"], size: int
) -> Float[Tensor, "batch size"]:
    """Zero-pad P_vocab to the extended vocabulary `size`: temporary ids cannot be generated."""
    return pad(p_vocab, (0, size - p_vocab.size(1)))


def compute_pointer_distribution(
    attention: Float[Tensor, "batch source"], source_ids: Int[Tensor, "batch source"], size: int
) -> Float[Tensor, "batch size"]:
    """Sum attention by token id: a repeated word receives the weights of all its positions."""
    return attention.new_zeros(len(attention), size).scatter_add(1, source_ids, attention)


def mix_distributions(
    p_gen: Float[Tensor, "batch 1"],
    p_vocab: Float[Tensor, "batch vocab"],
    attention: Float[Tensor, "batch source"],
    source_ids: Int[Tensor, "batch source"],
    n_oov: int,
) -> Float[Tensor, "batch vocab+{n_oov}"]:
    """P(w) = p_gen P_vocab(w) + (1 - p_gen) sum_{i: w_i = w} a_i (equation 9)."""
    size = p_vocab.size(1) + n_oov
    generated = p_gen * extend_distribution(p_vocab, size)
    copied = (1 - p_gen) * compute_pointer_distribution(attention, source_ids, size)
    return generated + copied
