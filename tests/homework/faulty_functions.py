"""Functions with common mistakes, written as a student would write them."""

import torch
from torch.nn.functional import cross_entropy, pad


def compute_mixture(p_gen, p_vocab, attention, ids, n_oov):
    return pad(p_gen * p_vocab, (0, n_oov)).scatter_add(1, ids, (1 - p_gen) * attention)


def compute_mixture_with_scatter(p_gen, p_vocab, attention, ids, n_oov):
    pointer = torch.zeros(len(ids), p_vocab.size(1) + n_oov).scatter(1, ids, attention)
    return pad(p_gen * p_vocab, (0, n_oov)) + (1 - p_gen) * pointer


def gather_targets(final, targets):
    return final.gather(2, targets[..., None])[..., 0]


def compute_token_losses(final, targets):
    return -(gather_targets(final, targets) + 1e-10).log()


# Each entry is (exercise name, expected mistake name, function).
FAULTY_FUNCTIONS = [
    ("attention", "no mask", lambda s, m: s.softmax(1)),
    (
        "attention",
        "a mask of zero in place of minus infinity",
        lambda s, m: s.masked_fill(~m, 0).softmax(1),
    ),
    ("attention", "a second softmax", lambda s, m: s.masked_fill(~m, -1e9).softmax(1).softmax(1)),
    ("attention", "a second softmax", lambda s, m: s.softmax(1).masked_fill(~m, -1e9).softmax(1)),
    ("attention", "a mask after the softmax", lambda s, m: s.softmax(1) * m),
    ("attention", "NaN on extreme scores", lambda s, m: s.exp() * m / (s.exp() * m).sum(1, True)),
    ("switch", "no bias", lambda c, s, x, u, v, w, b: (c @ u + s @ v + x @ w).sigmoid()[:, None]),
    (
        "extended_ids",
        "<unk> for an unknown word",
        lambda ts, v: ([v.get(t, 1) for t in ts], [*dict.fromkeys(t for t in ts if t not in v)]),
    ),
    ("mixture", "scatter in place of scatter_add", compute_mixture_with_scatter),
    (
        "mixture",
        "scatter in place of scatter_add",
        lambda g, p, a, i, n: pad(g * p, (0, n)).scatter(1, i, (1 - g) * a),
    ),
    ("mixture", "a swapped gate", lambda g, *rest: compute_mixture(1 - g, *rest)),
    (
        "mixture",
        "scatter in place of scatter_add, and a swapped gate",
        lambda g, *rest: compute_mixture_with_scatter(1 - g, *rest),
    ),
    ("mixture", "a second softmax", lambda *arguments: compute_mixture(*arguments).softmax(1)),
    ("mixture", "a second softmax", lambda g, p, *rest: compute_mixture(g, p.softmax(1), *rest)),
    (
        "mixture",
        "clamped OOV ids",
        lambda g, p, a, i, n: compute_mixture(g, p, a, i.clamp(max=p.size(1) - 1), n),
    ),
    (
        "mixture",
        "clamped OOV ids",
        lambda g, p, a, i, n: compute_mixture(g, p, a, i.clamp(max=p.size(1) - 1), 0),
    ),
    ("mixture", "a cut gradient", lambda g, p, a, i, n: compute_mixture(g, p, a.detach(), i, n)),
    ("mixture", "a cut gradient", lambda *arguments: compute_mixture(*arguments).data),
    ("loss", "padding in the sum", lambda f, t, m: compute_token_losses(f, t).sum() / m.sum()),
    ("loss", "padding in the denominator", lambda f, t, m: (compute_token_losses(f, t) * m).mean()),
    (
        "loss",
        "padding in the sum, and padding in the denominator",
        lambda f, t, m: compute_token_losses(f, t).mean(),
    ),
    ("loss", "the log of zero", lambda f, t, m: -gather_targets(f, t).log()[m].mean()),
    (
        "loss",
        "the log of zero",
        lambda f, t, m: -gather_targets(f.log(), t).clamp(min=-20)[m].mean(),
    ),
    ("loss", "a second softmax", lambda f, t, m: cross_entropy(f[m], t[m])),
    (
        "coverage_loss",
        "the current step included in coverage",
        lambda a: a.minimum(a.cumsum(1)).sum(2),
    ),
]
