import pytest
import torch
from torch import nn

import ptrgen
from ptrgen import InputError, StepOutput

WORDS = ["<pad>", "<unk>", "<sos>", "<eos>", *"the a cat dog sat ran on mat in park".split()]
TEXTS = [" ".join(WORDS[4 + i :] + WORDS[4 : 4 + i]) for i in range(6)]


class StudentNetwork(nn.Module):
    """A small pointer-generator network with an optional injected `bug`."""

    has_coverage = False

    def __init__(self, bug=None, layers=1):
        super().__init__()
        torch.manual_seed(0)
        self.bug, self.switch_term_names = bug, ("gate", "more")[: 1 + (bug == "names")]
        self.embedding, self.dropout = nn.Embedding(len(WORDS), 8), nn.Dropout(0.5)
        self.encoder, self.decoder = (nn.LSTM(8, 8, layers, batch_first=True) for _ in range(2))
        self.out, self.gate = nn.Linear(8, len(WORDS)), nn.Linear(8, 1)
        nn.init.constant_(self.gate.bias, -1)

    def encode(self, source_ids, mask):
        states, final_state = self.encoder(self.embedding(source_ids))
        state = final_state if self.bug == "unpacked" else tuple(map(torch.zeros_like, final_state))
        return (states,), self._transpose_state(state)

    def step(self, previous_ids, memory, state, visible):
        s, state = self.decoder(self.embedding(previous_ids)[:, None], self._transpose_state(state))
        s = self.dropout(s[:, 0])
        scores = (memory[0] @ s[:, :, None])[..., 0]
        scores = scores if self.bug == "unmasked" else scores.masked_fill(~visible, -torch.inf)
        attention = {"no log": scores.softmax(1), "scores": scores}.get(
            self.bug, scores.log_softmax(1)
        )
        logits, gate = 4 * self.out(s), self.gate(s)
        logits[:, 3] += 50 * (self.bug == "stops")
        logits = logits.softmax(1) if self.bug == "probabilities" else logits
        gate = {"flat gate": gate[:, 0], "p_gen": gate.sigmoid(), "stops": gate + 9}.get(
            self.bug, gate
        )
        return StepOutput(attention, logits, gate), self._transpose_state(state)

    def _transpose_state(self, state):
        return (
            state if self.bug == "state" else tuple(p.transpose(0, 1).contiguous() for p in state)
        )


@pytest.mark.parametrize(
    ("network", "words", "message"),
    [
        (
            StudentNetwork("flat gate"),
            WORDS,
            r"switch_terms has shape \(2,\); expected \(batch, terms\).*None\]",
        ),
        (
            StudentNetwork("names"),
            WORDS,
            r"switch_terms .* here \(2, 2\)\. switch_term_names has 2",
        ),
        (
            StudentNetwork("state"),
            WORDS,
            r"state\[0\] has shape \(1, 2, 8\); expected \(batch.*transpose",
        ),
        (StudentNetwork("state", layers=2), WORDS, r"state\[0\] has shape \(2, 3, 8\)"),
        (StudentNetwork("no log"), WORDS, "log_attention .* take their log.$"),
        (StudentNetwork("scores"), WORDS, "log_attention .* log_softmax"),
        (StudentNetwork(), WORDS[:-1], r"logits has shape \(2, 14\).* 13 words"),
        (
            StudentNetwork(),
            [*WORDS, "more"],
            r"test_wrap\.py, line \d+ .* vocabulary has more words",
        ),
        (nn.Linear(1, 1), WORDS, "has no encode"),
    ],
    ids=range(9),
)
def test_wrap_error_names_invalid_field_and_fix(network, words, message):
    with pytest.raises(InputError, match=message):
        ptrgen.wrap(network, words, device="cpu")


FAILED_CHECKS_BY_BUG = {
    None: [],
    "probabilities": ["Logits"],
    "p_gen": ["Switch's logit"],
    "unmasked": ["Mask", "Batches"],
    "unpacked": ["Batches"],
}


@pytest.mark.parametrize("bug", FAILED_CHECKS_BY_BUG)
def test_inspect_detects_protocol_violations_without_texts(bug):
    health = ptrgen.wrap(StudentNetwork(bug), WORDS, device="cpu").inspect().health
    assert [check.name for check in health if check.finding] == FAILED_CHECKS_BY_BUG[bug]


@pytest.mark.parametrize("bug", [None, "stops"])
def test_inspect_flags_very_short_outputs(bug):
    health = (
        ptrgen.wrap(StudentNetwork(bug), WORDS, max_steps=6, device="cpu").inspect(TEXTS).health
    )
    assert next(bool(check.finding) for check in health if check.name == "Length") == bool(bug)


def test_hide_rejects_network_that_ignores_visible_mask():
    with pytest.raises(InputError, match="ignores `visible`"):
        ptrgen.wrap(StudentNetwork("unmasked"), WORDS, device="cpu").trace("the cat", hide=[0])


def test_trace_disables_dropout_and_restores_training_mode():
    network = StudentNetwork()
    network.encoder.eval()
    model = ptrgen.wrap(network, WORDS, max_steps=5, device="cpu")
    assert model.trace("the cat sat") == model.trace("the cat sat")
    model.inspect(TEXTS)
    assert (network.training, network.dropout.training, network.encoder.training) == (
        True,
        True,
        False,
    )
