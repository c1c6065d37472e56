import pytest
from hypothesis import given
from hypothesis import strategies as st

import ptrgen
from ptrgen import InputError
from ptrgen.data.pairs import read_pairs
from ptrgen.text.pretokenized import PretokenizedTokenizer
from ptrgen.text.tokenizer import CharacterTokenizer, WhitespaceTokenizer
from ptrgen.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from ptrgen.text.words import WORD_TOKENIZER, WordTokenizer
from tests.support import DATA_FIXTURES, MARKUP, OPENNMT, make_scripted_model

join, normalize, split, tokenize = (
    WORD_TOKENIZER.join,
    WORD_TOKENIZER.normalize,
    WORD_TOKENIZER.split,
    WORD_TOKENIZER.tokenize,
)
TREEBANK = PretokenizedTokenizer(
    Vocabulary([*SPECIAL_TOKENS, *"the , . -lrb- -rrb- n't do 's `` '' u.s.".split()])
)

EDGE_CASE_TOKENS = [
    *"""Dr Dr. U.S. U . ... - -- ' " ’s 's s 4 2 , 4.2 1,000 : ( ) $ % < > <unk> unk""".split(),
    *[
        "Jean-Luc",
        "don't",
        "é",
        "e\u0301",
        "\u0301",
        "👩‍👩‍👧",
        "🇸🇮",
        "🇸",
        "東",
        "。",
        "שלום",
        "#",
        "@",
    ],
]


@pytest.mark.parametrize(
    "word",
    "Dr. U.S. 4.2 1,000 Jean-Luc don't O’Brien AT&T 10:30 Zoë हिन्दी 👩‍👩‍👧 🇸🇮 <unk>".split(),
)
def test_split_keeps_compound_token_intact(word):
    assert split(f"see {word} now") == ["see", word, "now"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Dr. Chen announced the results.", "dr. chen announced the results ."),
        ("It costs $4.20, or 1,000.", "it costs $ 4.20 , or 1,000 ."),
        ("“Chen’s cat”", '" chen \'s cat "'),
        ("So do I.", "so do i ."),
        ("cats,dogs", "cats , dogs"),
        ("\ufeffa\u200b b\u00a0c\x00", "a b c"),
        ("wait… co\u00adop", "wait ... coop"),
    ],
)
def test_tokenize_lowercases_and_splits_punctuation(text, tokens):
    assert tokenize(text) == tokens.split()


def test_curly_quotes_normalize_to_straight_quotes():
    assert tokenize("‘Don’t’, “Al’s”") == tokenize("'Don't', \"Al's\"")


def test_composed_and_decomposed_accents_normalize_equally():
    assert normalize("Zoe\u0308") == normalize("ZOË")


@pytest.mark.parametrize(
    "text", ['Dr. Chen\'s team (of 4) wins $5, says "no" to 20%.', "the Bulls' 'big' win"]
)
def test_join_restores_conventional_spacing(text):
    assert join(split(text)) == text


def test_split_preserves_markup_characters():
    assert "".join(split(MARKUP)) == MARKUP.replace(" ", "")


@given(st.lists(st.sampled_from(EDGE_CASE_TOKENS)))
def test_token_sequence_round_trips_through_join(tokens):
    assert split(join(tokens)) == tokens


@given(st.text())
def test_split_of_arbitrary_text_round_trips_through_join(text):
    assert split(join(split(text))) == split(text)


@given(st.text("aAdDrRuUsSiI.'-1, "))
def test_tokenize_is_case_insensitive(text):
    assert tokenize(text) == tokenize(text.lower())


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("市长李军，广州。", "市 长 李 军 ， 广 州 。"),
        ("iPhone15をコーヒー", "iphone15 を コ ー ヒ ー"),
        ("กินข้าว", "กิ น ข้ า ว"),
        ("서울 시장", "서울 시장"),
    ],
)
def test_unspaced_scripts_split_into_characters(text, tokens):
    assert tokenize(text) == tokens.split()
    assert join(split(text)) == text


def test_unspaced_word_in_vocabulary_is_not_split():
    assert WordTokenizer(known={"東京"}).split("東京 京都") == ["東京", "京", "都"]


@pytest.mark.parametrize(
    "tokenizer", [WORD_TOKENIZER, CharacterTokenizer(), WhitespaceTokenizer(), TREEBANK], ids=type
)
@given(text=st.text() | st.text("aB.,'( )\n東\u0301"))
def test_spans_index_tokens_in_original_text(tokenizer, text):
    tokenized = tokenizer.read(text)
    pieces = [text[start:end] for start, end in tokenized.spans]
    assert [
        piece if piece.strip() else surface_form
        for piece, surface_form in zip(pieces, tokenized.typed, strict=True)
    ] == tokenized.typed
    offsets = [offset for span in tokenized.spans for offset in span]
    assert offsets == sorted(offsets) and all(tokenized.tokens)


def test_character_tokenizer_preserves_spaces_and_accents():
    characters = CharacterTokenizer(keep_case=True)
    assert characters.tokenize(" Ab  u\u0308 ") == ["A", "b", "␣", "ü"]
    assert characters.join(characters.split("setzten ab")) == "setzten ab"


@pytest.mark.parametrize(
    "span_text", ["C++/CUDA", "x>=2", "a@b.org/c?d=1", "f(x) [1]", "a + b", "( so )"]
)
def test_copied_span_keeps_source_spacing(span_text):
    model, text = make_scripted_model({None: {"<eos>": 1}}, p_gen=0.9), f"use {span_text} now"
    assert join(["see", *split(span_text)], WORD_TOKENIZER.read(text)) == f"see {span_text}"
    assert model.trace(text, start=split(span_text), max_length=20).text == span_text


def test_overlong_token_is_rejected():
    with pytest.raises(InputError, match="One token has 99,999 characters"):
        WORD_TOKENIZER.read("a" + "\u0301" * 99_998)
    assert len(split("🇸" * 99_999)) == 50_000


@pytest.mark.parametrize(
    ("text", "tokens", "notice"),
    [
        ("the -lrb- u.s. <t> a/b, , do n't .", "the -lrb- u.s. <t> a/b, , do n't .", None),
        ("Zorp's (U.S.) team, don't.", "zorp 's -lrb- u.s. -rrb- team , do n't .", "split off"),
        ("The team .", "the team .", "lower case"),
    ],
)
def test_preprocessing_is_inferred_from_vocabulary(text, tokens, notice):
    assert TREEBANK.tokenize(text) == tokens.split()
    assert (
        TREEBANK.get_notice(text) is None if notice is None else notice in TREEBANK.get_notice(text)
    )


def test_raw_and_pretokenized_text_give_equal_scores():
    model, raw = (
        ptrgen.load(OPENNMT, "cpu"),
        [p[:2] for p in read_pairs(DATA_FIXTURES / "unprepared.jsonl").pairs],
    )
    prepared = [(" ".join(tokenize(text)), target) for text, target in raw]
    actual, expected = model.evaluate(raw), model.evaluate(prepared)
    assert (actual.rouge1, actual.loss) == (expected.rouge1, expected.loss)
    assert actual.notices and not expected.notices
    trace = model.trace(raw[0][0])
    assert (trace.source[:2], "prepared" in trace.notes[0]) == (("zorblat", ","), True)


def test_model_trained_on_cased_targets_restores_casing(tmp_path):
    file = DATA_FIXTURES / "german.jsonl"
    options = {"embed_dim": 16, "hidden_dim": 16, "min_examples": 2, "hide_words": 0, "dropout": 0}
    model = ptrgen.train(
        file, tmp_path, valid=file, steps=150, learning_rate=0.03, device="cpu", **options
    )
    sources, targets, *_ = zip(*read_pairs(file).pairs, strict=True)
    assert model.decode(sources) == list(targets) == [model.trace(text).text for text in sources]
