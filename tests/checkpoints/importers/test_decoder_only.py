import pytest
import torch
import transformers
from pytest import approx
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import ptrgen
from ptrgen import InputError, Trace
from ptrgen.analysis.attention_heads import compute_copy_scores, find_best_copy_head
from ptrgen.server.recordings import load_recorded_source
from tests.support import load_hub_model

MERGES = [("c", "a"), ("ca", "t"), ("Ġ", "cat"), ("Ã", "¸"), ("Ċ", "Ċ")]
PIECES = [
    "<|end|>",
    "<|turn|>",
    *sorted(pre_tokenizers.ByteLevel.alphabet()),
    *map("".join, MERGES),
]
CHAT_TEMPLATE = "<|turn|>user\n{{ messages[0].content | trim }}<|end|>\n<|turn|>bot\n"
TEXTS = ["the cat sat.", "x", "Tromsø ☃\n\ncat cat"]
_SIZES = {
    "vocab_size": len(PIECES),
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
    "initializer_range": 0.5,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
_GROUPED = _SIZES | {"intermediate_size": 16, "num_key_value_heads": 2}
CONFIGS = {
    "gpt2": transformers.GPT2Config(**_SIZES),
    "llama": transformers.LlamaConfig(**_GROUPED),
    "qwen2": transformers.Qwen2Config(**_GROUPED),
    "qwen3": transformers.Qwen3Config(**_GROUPED, head_dim=8),
    "neox": transformers.GPTNeoXConfig(**_SIZES, intermediate_size=16, rotary_pct=0.5),
    "sliding": transformers.MistralConfig(**_GROUPED, sliding_window=4),
}


def save_and_load_model(directory, architecture="llama", chat_template=None, **generation):
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_config(
        CONFIGS[architecture], attn_implementation="eager"
    ).eval()
    network.generation_config.update(max_new_tokens=8, pad_token_id=0, **generation)
    pieces = Tokenizer(models.BPE({piece: i for i, piece in enumerate(PIECES)}, MERGES))
    pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces.decoder = decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces,
        eos_token="<|end|>",
        extra_special_tokens=["<|turn|>"],
        chat_template=chat_template,
    )
    network.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return (
        ptrgen.load(f"hf:{directory}", "cpu"),
        network,
        transformers.AutoTokenizer.from_pretrained(directory),
    )


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_and_load_model(tmp_path_factory.mktemp("tiny"))


@torch.no_grad()
def compute_probabilities(network, prompt_ids, ids):
    logits = network(torch.tensor([[*prompt_ids, *ids[:-1]]])).logits[0, len(prompt_ids) - 1 :]
    return logits.softmax(1)[range(len(ids)), ids]


def assert_matches_generate(model, network, tokenizer, text):
    trace = model.trace(text, max_length=8)
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": text}]
        prompt_ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
    else:
        prompt_ids = tokenizer(text).input_ids
    prompt = torch.tensor([prompt_ids])
    output = network.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=8)
    ids = output[0, len(prompt_ids) :].tolist()
    assert (list(trace.encoder_ids), [step.id for step in trace.steps]) == (prompt_ids, ids)
    expected = compute_probabilities(network, prompt_ids, ids).tolist()
    assert [step.probability for step in trace.steps] == approx(expected, abs=1e-4)
    return trace


@pytest.mark.parametrize("architecture", CONFIGS)
def test_each_architecture_matches_generate(tmp_path, architecture):
    model, *reference = save_and_load_model(tmp_path, architecture)
    traces = [assert_matches_generate(model, *reference, text) for text in TEXTS]
    assert model.decode(TEXTS) == [trace.text for trace in traces]
    assert len(traces[0].heads) == 8 and model.source.can_ablate_heads


@pytest.mark.parametrize(
    "generation",
    [
        {
            "repetition_penalty": 1.5,
            "no_repeat_ngram_size": 1,
            "eos_token_id": list(range(0, 200, 4)),
        },
        {"num_beams": 3, "eos_token_id": list(range(0, 200, 4))},
    ],
    ids=["penalties", "beam"],
)
def test_search_follows_generation_config(tmp_path, generation):
    loaded = save_and_load_model(tmp_path, **generation)
    traces = [assert_matches_generate(*loaded, text) for text in TEXTS]
    assert not all(trace.cut_off for trace in traces)


def test_chat_template_tokens_are_markers(tmp_path):
    loaded = save_and_load_model(tmp_path, chat_template=CHAT_TEMPLATE)
    trace = assert_matches_generate(*loaded, "  a cat\n")
    assert [trace.typed_text[a:b] for a, b in trace.source_spans if a < b] == ["a", "cat"]
    text_tokens = [
        t
        for t, is_marker in zip(trace.source, trace.source_marker_mask, strict=True)
        if not is_marker
    ]
    assert text_tokens == ["a", "Ġcat"]
    truncated = loaded[0].trace("a cat", "us", truncate=1, reliance=True)
    assert truncated.source == tuple(token for token in trace.source if token != "Ġcat")
    assert [step.reliance for step in truncated.steps] == [0, 0, 0]  # "user" is the template's


def test_attention_on_output_is_not_renormalized(tiny):
    model, network, _ = tiny
    trace = model.trace(TEXTS[0])
    ids, length = [*trace.encoder_ids, *(s.id for s in trace.steps[:-1])], len(trace.source)
    expected = network(torch.tensor([ids]), output_attentions=True).attentions[1][
        0, 2, length - 1 :
    ]
    assert torch.allclose(
        torch.tensor(trace.map("layer 2, head 3")), expected[:, :length], atol=1e-5
    )
    output_shares = expected[:, length:].sum(1).tolist()
    assert trace.get_output_attention("layer 2, head 3") == approx(output_shares, abs=1e-5)
    assert max(output_shares) > 0.1 and Trace.from_json(trace.to_json()) == trace


def test_byte_pieces_are_readable_and_reference_starts_a_word(tiny):
    trace = tiny[0].trace("sø é", "cat é")
    assert trace.source_text == ("s", "ø", "Ġ", "<0xC3>", "<0xA9>") and trace.source[1] == "Ã¸"
    assert (trace.steps[0].token, trace.text) == ("Ġcat", "cat é")
    assert tiny[0].trace("a", start=["ø"]).steps[0].text == "ø"


def test_disabled_head_equals_zeroed_output_projection(tiny, tmp_path):
    _, network, _ = save_and_load_model(tmp_path)
    network.model.layers[0].self_attn.o_proj.weight.data[:, 4:8] = 0
    trace = tiny[0].trace(TEXTS[0], heads_off=[(0, 1)])
    expected = compute_probabilities(network, trace.encoder_ids, [s.id for s in trace.steps])
    assert [step.probability for step in trace.steps] == approx(expected.tolist(), abs=1e-5)
    assert_matches_generate(*tiny, TEXTS[0])
    with pytest.raises(InputError, match="no layer 3, head 1"):
        tiny[0].trace("cat", heads_off=[(2, 0)])


@pytest.mark.parametrize("what_if", [{}, {"unknown": ["~"]}], ids=["one pass", "stepwise"])
def test_reliance_equals_leaving_tokens_out_of_prompt(tiny, what_if):
    model, network, _ = tiny
    trace = model.trace("cat x\ny cat z", "cat z q x", reliance=True, **what_if)
    ids = [step.id for step in trace.steps]
    original = compute_probabilities(network, trace.encoder_ids, ids)

    def compute_lost_shares(hidden):
        prompt_ids = [i for p, i in enumerate(trace.encoder_ids) if p not in hidden]
        return (
            (1 - compute_probabilities(network, prompt_ids, ids) / original).clamp(min=0).tolist()
        )

    assert trace.source == ("cat", "Ġ", "x", "Ċ", "y", "Ġcat", "Ġ", "z")
    expected = [0.0] * len(ids)
    for t, hidden in {0: (0, 5), 2: (7,), 6: (2,)}.items():
        expected[t] = compute_lost_shares(hidden)[t]
    assert [step.reliance for step in trace.steps] == approx(expected, abs=1e-3) and max(
        expected
    ) > 0.1
    for part, hidden in enumerate([(0, 1, 2), (4, 5, 6, 7)]):
        shares = [step.part_reliance[part] for step in trace.steps]
        assert shares == approx(compute_lost_shares(hidden), abs=1e-3)


def test_only_prompt_token_can_be_hidden(tiny):
    trace = tiny[0].trace("cat", "cat", reliance=True, occlusion=True)
    assert trace.has_reliance and trace.sink_position is None


def test_position_limit_is_an_error(tiny):
    with pytest.raises(InputError, match="has 65 tokens, and this model's limit is 64"):
        tiny[0].trace("x" * 65)
    with pytest.raises(InputError, match="text and the output together"):
        tiny[0].trace("x" * 63, min_length=5)


def test_model_without_attention_is_refused_by_name(tmp_path, monkeypatch):
    config = transformers.MambaConfig(vocab_size=len(PIECES), hidden_size=8, num_hidden_layers=1)
    monkeypatch.setitem(CONFIGS, "mamba", config)
    with pytest.raises(InputError, match="is a mamba model"):
        save_and_load_model(tmp_path, "mamba")


def test_recording_opens_on_a_copying_head_and_ignores_the_sink():
    source = load_recorded_source("gpt2-recorded")
    induction_heads = ptrgen.Model(source).compute_induction_scores().top(5)
    assert induction_heads == [(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)]
    trace = source.recording
    assert find_best_copy_head(trace) in induction_heads
    assert trace.steps[1].peak_position == 0 != trace.get_peak_position(1)
    scores = compute_copy_scores([trace])
    assert [list(run.what_if.heads_off) for run in source.variants] == [
        scores.top(16),
        scores.others(16),
    ]


def load_with_reference(name):
    model = load_hub_model(name)
    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    return model, network, transformers.AutoTokenizer.from_pretrained(name)


@pytest.mark.slow
def test_gpt2_matches_generate_and_its_recording():
    model, *reference = load_with_reference("openai-community/gpt2")
    recorded = load_recorded_source("gpt2-recorded").recordings[3]
    assert_matches_generate(model, *reference, recorded.typed_text)
    trace = model.trace(recorded.typed_text, max_length=len(recorded.steps), reliance=True)
    assert trace.text == recorded.text == "Ilse Vantorre"
    assert [s.reliance for s in trace.steps] == approx(
        [s.reliance for s in recorded.steps], abs=1e-3
    )
    assert model.compute_induction_scores().top(5) == [(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)]


@pytest.mark.slow
def test_chat_model_matches_generate_and_relies_on_question():
    model, *reference = load_with_reference("HuggingFaceTB/SmolLM2-135M-Instruct")
    question = "What is the capital of France?"
    assert_matches_generate(model, *reference, question)
    reliance = {step.text: step.reliance for step in model.trace(question, reliance=True).steps}
    assert reliance["ĠFrance"] > 0.8 and reliance["ĠParis"] == 0
