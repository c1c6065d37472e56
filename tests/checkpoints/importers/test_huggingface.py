import json
import sys

import pytest
import safetensors.torch
import sentencepiece
import torch
import transformers
from pytest import approx
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import ptrgen
from ptrgen import InputError, Trace
from ptrgen.analysis.attention_heads import compute_copy_scores
from ptrgen.core.paths import DEFAULT_MODEL, RECORDED_MODELS
from ptrgen.server import links, recordings
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_registry import get_model_registry
from ptrgen.server.screen import Screen
from ptrgen.server.view_state import ViewState
from ptrgen.viz.player import sparse_maps
from ptrgen.viz.player.payload import build_payload
from ptrgen.viz.player.trace_set import TraceSet
from tests.support import CHECKPOINT_FIXTURES, load_hub_model

FLAN_RECORDED = "flan-t5-small-recorded"
PIECES = ["<pad>", "</s>", "<unk>", "<s>", "▁", "▁the", "▁cat", "▁sat", "▁Szy", "man", "ski", "."]
TEXTS = ["the cat sat.", "Szymanski sat", "the Szymanski  cat sat the cat ☃", "cat"]
_IDS = {"vocab_size": len(PIECES), "pad_token_id": 0, "eos_token_id": 1}
_BART = _IDS | {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.6}
_BART |= {
    f"{side}_{part}": 2 for side in ("encoder", "decoder") for part in ("layers", "attention_heads")
}
_T5 = _IDS | {
    "d_model": 16,
    "d_kv": 8,
    "d_ff": 16,
    "num_layers": 2,
    "num_heads": 2,
    "initializer_factor": 3.0,
}
CONFIGS = {
    "t5": transformers.T5Config(**_T5, decoder_start_token_id=0),
    "umt5": transformers.UMT5Config(**_T5, decoder_start_token_id=0),
    "bart": transformers.BartConfig(**_BART, decoder_start_token_id=1, bos_token_id=3),
    "marian": transformers.MarianConfig(**_BART, decoder_start_token_id=0),
    "pegasus": transformers.PegasusConfig(**_BART, decoder_start_token_id=0),
    "switch": transformers.SwitchTransformersConfig(
        **_T5,
        num_decoder_layers=2,
        num_sparse_encoder_layers=1,
        num_sparse_decoder_layers=1,
        num_experts=2,
        decoder_start_token_id=0,
    ),
    "m2m": transformers.M2M100Config(**_BART, decoder_start_token_id=1),
}


def save_and_load_model(directory, architecture="t5", seed=0, tokenizer=None, **generation):
    torch.manual_seed(seed)
    config = CONFIGS[architecture] if isinstance(architecture, str) else architecture
    network = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    network.generation_config.update(**{"max_length": 9, "forced_eos_token_id": None} | generation)
    pieces = Tokenizer(models.Unigram([(piece, -1.0) for piece in PIECES], unk_id=2))
    pieces.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    pieces.decoder = decoders.Metaspace()
    pieces.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    tokenizer = tokenizer or transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )
    network.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return ptrgen.load(f"hf:{directory}", "cpu"), network, tokenizer


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_and_load_model(tmp_path_factory.mktemp("tiny"))


def assert_matches_generate(model, network, tokenizer, text, **options):
    trace = model.trace(text)
    inputs = tokenizer(text, return_tensors="pt", return_token_type_ids=False)
    ids = network.generate(**inputs, **options)
    framing_ids = {0, 1, network.generation_config.forced_bos_token_id}
    assert list(trace.encoder_ids) == inputs.input_ids[0].tolist()
    assert [step.id for step in trace.steps] == ids[0, 1:].tolist()
    assert (
        trace.text == tokenizer.decode([i for i in ids[0].tolist() if i not in framing_ids]).strip()
    )
    probabilities = network(**inputs, decoder_input_ids=ids[:, :-1]).logits[0].softmax(1)
    expected = probabilities.gather(1, ids[0, 1:, None])[:, 0].tolist()
    assert [step.probability for step in trace.steps] == approx(expected, abs=1e-4)
    return trace


@pytest.mark.parametrize("architecture", CONFIGS)
def test_each_architecture_matches_generate(tmp_path, architecture):
    model, *reference = save_and_load_model(tmp_path, architecture)
    traces = [assert_matches_generate(model, *reference, text) for text in TEXTS]
    assert model.decode(TEXTS) == [trace.text for trace in traces]
    assert traces[0].heads == [(0, 0), (0, 1), (1, 0), (1, 1)] and traces[0].steps[0].p_gen is None


@pytest.mark.parametrize(
    "generation",
    [
        {
            "forced_bos_token_id": 3,
            "forced_eos_token_id": 1,
            "min_length": 5,
            "no_repeat_ngram_size": 2,
        },
        {"num_beams": 3},
        {"num_beams": 3, "length_penalty": 2.0, "early_stopping": True, "forced_bos_token_id": 3},
        {
            "num_beams": 2,
            "length_penalty": 0.5,
            "early_stopping": "never",
            "forced_eos_token_id": 1,
        },
    ],
    ids=["forced", "beam", "early", "never"],
)
def test_search_follows_generation_config(tmp_path, generation):
    for seed in range(3):
        loaded = save_and_load_model(tmp_path / str(seed), "bart", seed, **generation)
        for text in TEXTS:
            assert assert_matches_generate(*loaded, text).notes == ()


@pytest.mark.parametrize("num_beams", [1, 3])
@pytest.mark.parametrize(
    "generation",
    [
        {"repetition_penalty": 1.8, "encoder_repetition_penalty": 1.5},
        {"bad_words_ids": [[5], [6], [7, 7], [9]], "renormalize_logits": True, "min_length": 4},
        {"suppress_tokens": [4, 8], "begin_suppress_tokens": [5, 6, 7], "eos_token_id": [1, 11]},
        {"sequence_bias": [[[6], 4.0]], "encoder_no_repeat_ngram_size": 2},
        {"exponential_decay_length_penalty": (2, 1.7)},
    ],
    ids=lambda generation: next(iter(generation)),
)
def test_search_applies_logits_processors(tmp_path, generation, num_beams):
    model, network, _ = save_and_load_model(tmp_path, "bart", num_beams=num_beams, **generation)
    traces = [model.trace(text) for text in TEXTS]
    for trace in traces:
        ids = network.generate(torch.tensor([trace.encoder_ids]))
        assert [step.id for step in trace.steps] == ids[0, 1:].tolist()
        assert next(iter(generation)) in trace.notes[0]
    assert model.decode(TEXTS) == [trace.text for trace in traces]


def test_unfollowed_generation_settings_reach_every_output(tmp_path):
    model, *_ = save_and_load_model(tmp_path, do_sample=True, num_beams=20, max_length=3)
    decode_notices = []
    model.decode(["cat"], on_notice=decode_notices.append)
    for notices in (
        model.trace("cat").notes,
        decode_notices,
        model.evaluate([("cat", "cat")]).notices,
    ):
        assert "does not follow do_sample" in notices[0] and "num_beams to 20" in notices[1]


def test_missing_tokenizer_or_weights_are_refused(tmp_path):
    for architecture in ("t5", "bart"):
        transformers.AutoModelForSeq2SeqLM.from_config(CONFIGS[architecture]).save_pretrained(
            tmp_path / architecture
        )
        with pytest.raises(InputError, match="has no tokenizer files"):
            ptrgen.load(f"hf:{tmp_path / architecture}")
    save_and_load_model(tmp_path)
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    del weights["decoder.final_layer_norm.weight"]
    safetensors.torch.save_file(weights, tmp_path / "other", {"format": "pt"})
    (tmp_path / "other").replace(tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks 1 of .* decoder\.final_layer_norm"):
        ptrgen.load(f"hf:{tmp_path}")


def test_unk_stays_in_output_text(tiny):
    trace = tiny[0].trace("cat", start=["▁cat", "<unk>", "ski", "</s>"])
    assert trace.text == "cat<unk>ski"


def test_marian_with_separate_vocabularies_reads_its_source(tmp_path):
    spm_path = str(CHECKPOINT_FIXTURES / "opennmt_sentencepiece" / "pieces.model")
    pieces = sentencepiece.SentencePieceProcessor(spm_path).encode(
        "the mayor opens a mill", out_type=str
    )
    pieces = list(dict.fromkeys(pieces))[:9]
    for name, words in (("source", pieces), ("target", pieces[::-1])):
        ids = {word: i for i, word in enumerate([*PIECES[:3], *words])}
        (tmp_path / name).write_text(json.dumps(ids))
    vocab_paths = str(tmp_path / "source"), str(tmp_path / "target")
    tokenizer = transformers.MarianTokenizer(spm_path, spm_path, *vocab_paths, separate_vocabs=True)
    model, network, _ = save_and_load_model(tmp_path / "model", "marian", tokenizer=tokenizer)
    trace = model.trace("the mayor", "mayor the")
    inputs = tokenizer("the mayor", text_target="mayor the", return_tensors="pt")
    assert list(trace.encoder_ids) == inputs.input_ids[0].tolist()
    assert trace.loss == approx(network(**inputs).loss.item(), abs=1e-4)
    assert (trace.text, "".join(trace.source)) == ("mayor the", "▁the▁mayor</s>")


@pytest.mark.parametrize("family", ["bart", "nllb"])
def test_reference_keeps_target_prefix(tmp_path, family):
    if family == "bart":
        vocab = {piece: i for i, piece in enumerate([*PIECES[:4], *"Ġcatsh", "<mask>"])}
        tokenizer, prefix = transformers.RobertaTokenizer(vocab, []), "<s>"
    else:
        languages = ["eng_Latn", "deu_Latn"]
        vocab = {piece: i for i, piece in enumerate([*PIECES[:5], *"cats", *languages, "<mask>"])}
        prefix = languages[1]
        tokenizer = transformers.NllbTokenizer(
            vocab, [], src_lang=languages[0], tgt_lang=prefix, extra_special_tokens=languages
        )
    model, network, _ = save_and_load_model(tmp_path, "bart", tokenizer=tokenizer)
    trace, inputs = (
        model.trace("cat", "sat"),
        tokenizer("cat", text_target="sat", return_tensors="pt"),
    )
    assert (trace.steps[0].token, trace.text) == (prefix, "sat")
    assert trace.loss == approx(network(**inputs).loss.item(), abs=1e-4)
    assert model.search.first_token == (prefix if family == "nllb" else "")


def test_byt5_spans_cover_non_ascii_text(tmp_path):
    config = transformers.T5Config(**_T5 | {"vocab_size": 384}, decoder_start_token_id=0)
    model, *_ = save_and_load_model(tmp_path, config, tokenizer=transformers.ByT5Tokenizer())
    trace = model.trace("Tø is ☃!", "ø", occlusion=True)
    assert "|".join(trace.typed_text[a:b] for a, b in trace.source_spans) == "T|ø|||i|s||☃|||!|"
    assert (trace.source_text[1:3], trace.text) == (("<0xC3>", "<0xB8>"), "ø")


@pytest.mark.parametrize("family", ["bert2bert", "led"])
def test_position_limits_are_errors(tmp_path, family):
    if family == "led":
        config = transformers.LEDConfig(
            **_BART,
            decoder_start_token_id=0,
            attention_window=4,
            max_encoder_position_embeddings=8,
            max_decoder_position_embeddings=8,
        )
    else:
        sizes = {
            "hidden_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "intermediate_size": 8,
        }
        parts = (
            transformers.BertConfig(**_IDS | sizes, max_position_embeddings=8) for _ in range(2)
        )
        config = transformers.EncoderDecoderConfig.from_encoder_decoder_configs(
            *parts, decoder_start_token_id=0
        )
    model, *_ = save_and_load_model(tmp_path, config)
    assert len(model.trace("cat " * 7, "cat " * 7).steps) == 8
    with pytest.raises(InputError, match="limit is 8"):
        model.trace("cat " * 8)
    with pytest.raises(InputError, match="at most 8 tokens"):
        model.trace("cat", "cat " * 8)


def test_prophetnet_is_refused_by_name(tmp_path):
    config = transformers.ProphetNetConfig(
        **_IDS,
        hidden_size=8,
        encoder_ffn_dim=8,
        decoder_ffn_dim=8,
        num_encoder_layers=2,
        num_decoder_layers=2,
        num_encoder_attention_heads=2,
        num_decoder_attention_heads=2,
        init_std=0.6,
        decoder_start_token_id=1,
    )
    with pytest.raises(InputError, match="is a prophetnet model, which ptrgen cannot run"):
        save_and_load_model(tmp_path, config)


def test_trace_has_head_maps_and_subword_spans(tiny):
    model, network, _ = tiny
    trace = model.trace("the  Szymanski ☃", reference="Szymanski")
    network.set_attn_implementation("eager")
    decoder_input_ids = torch.tensor([[0, *(step.id for step in trace.steps[:-1])]])
    expected_output = network(
        torch.tensor([trace.encoder_ids]),
        decoder_input_ids=decoder_input_ids,
        output_attentions=True,
    )
    assert torch.allclose(
        torch.tensor(trace.map("layer 2, head 1")),
        expected_output.cross_attentions[1][0, 0],
        atol=1e-5,
    )
    assert [trace.typed_text[a:b] for a, b in trace.source_spans] == [
        "the",
        "Szy",
        "man",
        "ski",
        "",
        "☃",
        "",
    ]
    assert Trace.from_json(trace.to_json()) == trace


def test_disabled_head_equals_zeroed_output_projection(tiny, tmp_path):
    with_head_off = tiny[0].trace(TEXTS[2], heads_off=[(1, 0)])
    _, network, _ = save_and_load_model(tmp_path)
    network.decoder.block[1].layer[1].EncDecAttention.o.weight.data[:, :8] = 0
    network.save_pretrained(tmp_path)
    with_zeroed_weights = ptrgen.load(f"hf:{tmp_path}", "cpu").trace(TEXTS[2])
    probabilities = [
        [step.probability for step in t.steps]
        for t in (with_head_off, with_zeroed_weights, tiny[0].trace(TEXTS[2]))
    ]
    assert probabilities[0] == approx(probabilities[1], abs=1e-5) and probabilities[0] != approx(
        probabilities[2], abs=1e-5
    )
    with pytest.raises(InputError, match="no layer 3, head 1"):
        tiny[0].trace("cat", heads_off=[(2, 0)])


def test_copy_score_matches_manual_calculation(tiny):
    trace = tiny[0].trace("cat sat cat", reference="cat the sat")
    rows = [(0.1, 0.2, 0.3, 0.4), (1, 0, 0, 0), (0, 0.8, 0, 0.2), (0, 0, 0, 1)]
    steps = [
        step.model_copy(update={"other_maps": {"layer 1, head 1": row}})
        for step, row in zip(trace.steps, rows, strict=True)
    ]
    result = compute_copy_scores([trace.model_copy(update={"steps": steps})])
    assert (result.scores, result.step_count) == ({(0, 0): approx((0.4 + 0.8) / 2)}, 2)


def test_occlusion_masks_all_subwords_of_word(tiny):
    model, progress = tiny[0], []
    trace = model.trace("the Szymanski", "the cat", occlusion=True, on_progress=progress.append)
    occluded = model.trace("the<unk><unk><unk>", "the cat")
    assert occluded.encoder_ids[1:4] == (2, 2, 2) and progress[-1] == 1
    probability_drops = [
        max(0, a.probability - b.probability)
        for a, b in zip(trace.steps, occluded.steps, strict=True)
    ]
    assert [row[1] for row in trace.map("occlusion")] == approx(
        probability_drops, abs=1e-5
    ) and max(probability_drops) > 1e-3
    assert all(row[1] == row[2] == row[3] and row[-1] == 0 for row in trace.map("occlusion"))


def test_large_payload_keeps_weights_above_reported_threshold(monkeypatch):
    trace = recordings.load_recorded_source(FLAN_RECORDED).recording
    assert sparse_maps.sparsify_head_maps(trace).notices == []
    monkeypatch.setattr(sparse_maps, "_MAX_WEIGHT_COUNT", 2000)
    run = build_payload(TraceSet.from_recording(trace), ["source"])["runs"]["free"]
    threshold = float(run["notices"][-1].split("below ")[1][:5])
    for step_payload, step in zip(run["steps"], trace.steps, strict=True):
        for name, pairs in step_payload["sparse"].items():
            row = step.other_maps[name]
            expected = {
                i: 1000 * w
                for i, w in enumerate(row)
                if w > threshold + 1e-6 or i == row.index(max(row))
            }
            sparse_weights = dict(zip(pairs[::2], pairs[1::2], strict=True))
            assert {i: sparse_weights[i] for i in expected} == approx(expected, abs=0.51)
    assert sum(len(pairs) for step in run["steps"] for pairs in step["sparse"].values()) < 5000


def test_load_errors_name_cause_and_never_run_remote_code(tmp_path, monkeypatch):
    transformers.BertConfig().save_pretrained(tmp_path / "bert")
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "evil.Config"}}'
    )
    (tmp_path / "own" / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for directory, message in {
        "bert": "neither an encoder-decoder nor a decoder-only",
        "own": "cannot open",
        "no": "no directory",
    }.items():
        with pytest.raises(InputError, match=message):
            ptrgen.load(f"hf:{tmp_path / directory}")
    assert not (tmp_path / "ran").exists()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r'pip install "\.\[transformers\]"'):
        ptrgen.load("hf:any/name")


def test_link_cannot_load_hub_model():
    state, problems = links.decode_state(
        {"model": "hf:google-t5/t5-small"}, get_model_registry(ServerConfig())
    )
    assert state.model == DEFAULT_MODEL and "no model" in problems[0]


def test_bundled_recordings_are_small_and_labelled():
    for name in RECORDED_MODELS:
        assert recordings.get_recordings_path(name).stat().st_size < 1_000_000
        source = recordings.load_recorded_source(name)
        for trace in (*source.recordings, *source.what_if_runs):
            assert "recording" in trace.notes[0] and trace.has_reliance


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_pretrained_models_match_generate(name):
    model = load_hub_model(name)
    reference = (
        transformers.AutoModelForSeq2SeqLM.from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    for text in (
        "summarize: Zoë Szymanski cut 4,350 jobs in Tromsø.",
        "translate English to German: It is red.",
    ):
        assert_matches_generate(model, *reference, text, max_new_tokens=100)
    if "flan" in name:
        source = recordings.load_recorded_source(FLAN_RECORDED)
        for recorded in (source.recording, *source.variants):
            actual = model.trace(recorded.typed_text, heads_off=recorded.what_if.heads_off)
            assert (actual.text, actual.loss) == (recorded.text, approx(recorded.loss, abs=1e-3))


def test_start_page_compares_subword_and_word_models(tiny):
    models = {"tiny": CachedModel("tiny", lambda: tiny[0]), **get_model_registry(ServerConfig())}
    screen = Screen.from_state(ViewState("tiny", "the cat sat"), "start", models)
    screen_payload = build_payload(screen.runs, [*screen.panels, "versus"])
    assert "heads" in screen_payload["panels"] and not screen_payload["reasons"]
    assert [(row["model"], row["trait"]) for row in screen_payload["details"]["versus"]] == [
        ("news-no-pointer", "With whole words"),
        ("tiny", "With subwords"),
    ]
