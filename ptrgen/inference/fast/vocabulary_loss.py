"""log P_vocab(target) for a whole batch, which is most of the arithmetic of training.

Plain autograd allocates five targets-by-vocabulary matrices for this. Here there is one, and the
backward pass only multiplies by it: the gradient of the logits is g (onehot - P_vocab), and the
factor g can scale the smaller operand of each product. The matrix is stored in vocabulary blocks,
each with its own softmax; a block's share of the total probability joins that factor.
"""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from ptrgen.inference.fast.operators import project

# On a CPU, malloc maps a block above 32 MB anew at every step, which causes page faults.
_BLOCK_BYTES = 12_000_000
_MIN_BLOCK_WORDS = 4  # so that no block holds only <pad> and <sos>, whose logits are -inf


def compute_log_p_vocab(
    features: Float[Tensor, "targets features"],
    weight: Float[Tensor, "vocab features"],
    bias: Float[Tensor, " vocab"],
    ids: Int[Tensor, " targets"],
) -> Float[Tensor, " targets"]:
    """log softmax(features @ weight.T + bias) at `ids`, in the precision of `features`."""
    return _LogProbability.apply(features, weight, bias, ids)


class _LogProbability(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, ids: Tensor) -> Tensor:
        weight, bias = weight.to(features.dtype), bias.to(features.dtype)
        max_width = _BLOCK_BYTES // (len(features) * features.element_size())
        width = max(_MIN_BLOCK_WORDS, max_width // 64 * 64) if features.is_cpu else len(weight)
        tables, log_sums, logits = [], [], torch.zeros_like(ids, dtype=torch.float32)
        with torch.autocast(features.device.type, enabled=False):
            for start in range(0, len(weight), width):
                table = project(
                    features, weight[start : start + width], bias[start : start + width]
                )
                columns = (ids - start).clamp(0, table.size(1) - 1)
                logits = torch.where(ids >= start, table.gather(1, columns[:, None])[:, 0], logits)
                largest = table.amax(dim=1).float()
                torch.softmax(table, 1, out=table)
                log_sums.append(largest - table.amax(dim=1).float().log())
                tables.append(table)
        by_block = torch.stack(log_sums)
        ctx.save_for_backward(features, weight, ids, by_block.softmax(dim=0), *tables)
        return logits - by_block.logsumexp(dim=0)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        features, weight, ids, shares, *tables = ctx.saved_tensors
        factor = gradients[0][:, None]
        # The bias is the weight of an input that is always 1.
        inputs = torch.cat([factor * features, factor], dim=1)
        features_gradient = weight[ids].float()
        weight_gradient, bias_gradient = (
            inputs.new_empty(weight.shape),
            inputs.new_empty(len(weight)),
        )
        start = 0
        for table, share in zip(tables, shares[:, :, None], strict=True):
            block = slice(start, start := start + table.size(1))
            features_gradient.addcmul_(share, project(table, weight[block].T).float(), value=-1)
            block_gradient = project((-share * inputs).to(table.dtype).T, table.T)
            weight_gradient[block], bias_gradient[block] = block_gradient[:-1].T, block_gradient[-1]
        weight_gradient.index_add_(0, ids, inputs[:, :-1])
        return (
            factor * features_gradient,
            weight_gradient,
            bias_gradient.index_add_(0, ids, inputs[:, -1]),
            None,
        )
