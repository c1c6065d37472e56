import math
import re
from itertools import combinations

import pytest
from playwright.sync_api import expect
from pytest import approx

from ptrgen.analysis.explanations import explain_step
from ptrgen.analysis.formatting import format_number
from ptrgen.data.examples import load_examples
from tests.browser.actions import click_button, expect_step, expect_what_if, read_rows, submit_text
from tests.support import MARKUP

DEFAULT_EXAMPLE = load_examples()[0]
TEXT = "Dr. Chen announced the results."


def test_default_view_shows_copied_name_and_all_panels_in_viewport(visit):
    page = visit()
    expect(page.locator(".written[aria-current] .word.unknown")).to_be_visible()
    for view in (".flow", ".output", ".heatmap .cells", ".vocabulary table", ".loss table"):
        expect(page.locator(view)).to_be_in_viewport(ratio=0.99)


def test_rendered_values_match_trace_at_every_step(visit, headlines):
    page, trace = visit(step=1), headlines.trace(DEFAULT_EXAMPLE.text)
    for t, step in enumerate(trace.steps):
        expect_step(page, t + 1)
        for card, field in [
            ("generator", "p_vocab"),
            ("pointer", "p_pointer"),
            ("final", "probability"),
        ]:
            rendered = [(name, float(value)) for name, _, value in read_rows(page, f".{card} li")]
            ranked = sorted(step.candidates, key=lambda word: -getattr(word, field))
            assert rendered[:3] == [
                (w.text, approx(getattr(w, field), abs=0.0051)) for w in ranked[:3]
            ]
        factors = [float(text) for text in page.locator(".factor b").all_inner_texts()]
        assert factors == approx([step.p_gen, 1 - step.p_gen], abs=0.0051)
        bar_width, *segment_widths = page.locator(
            ".final .chosen :is(.bar, .bar span)"
        ).evaluate_all("parts => parts.map(part => part.getBoundingClientRect().width)")
        assert [w / bar_width for w in segment_widths] == approx(
            [step.generated, step.copied], abs=0.005
        )
        attention_styles = page.locator(".source .token").evaluate_all(
            "all => all.map(token => +getComputedStyle(token).getPropertyValue('--attention'))"
        )
        assert attention_styles == approx(step.attention, abs=1e-4)
        expect(page.locator(".why")).to_have_text(explain_step(trace, t))
        page.keyboard.press("ArrowRight")

    expect(page.locator(".written .p-gen")).to_have_count(0)
    expect(page.locator(".written .copy-share")).to_have_text(
        [f"{s.copy_share:.0%}" for s in trace.steps]
    )
    opacities = page.locator(".heatmap canvas").evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
        ".filter((_, i) => i % 4 == 3)"
    )
    weights = [weight for step in trace.steps for weight in step.attention]
    assert [opacity / 255 for opacity in opacities] == approx(weights, abs=0.006)


@pytest.mark.parametrize("width", [1280, 1920])
def test_vocabulary_and_loss_tables_match_trace(page, visit, headlines, width):
    page.set_viewport_size({"width": width, "height": 900})
    page, forced_trace = visit(), headlines.trace(DEFAULT_EXAMPLE.text, DEFAULT_EXAMPLE.reference)
    assert page.locator(".loss .table").evaluate("box => box.scrollWidth <= box.clientWidth")
    for _, _, _, probability, loss in read_rows(page, ".loss tbody tr"):
        assert -math.log(float(probability)) == approx(float(loss.split()[-1]), abs=0.011)
    assert [(row[0].lower(), int(row[2])) for row in read_rows(page, ".vocabulary tbody tr")] == [
        (word, forced_trace.vocab_size + i) for i, word in enumerate(forced_trace.oov_words)
    ]
    assert [(row[0], int(row[2]), row[4]) for row in read_rows(page, ".loss tbody tr")] == [
        (s.text, s.id, "✕ miss " * s.miss + format_number(s.loss)) for s in forced_trace.steps
    ]


def test_stepping_works_while_disconnected(page, visit):
    is_connected = True

    def connect_websocket_proxy(socket):
        server = socket.connect_to_server()
        socket.on_message(lambda message: is_connected and server.send(message))

    page.route_web_socket(re.compile("stream"), connect_websocket_proxy)
    visit(step=1)
    is_connected = False
    page.keyboard.press("ArrowRight")
    expect_step(page, 2)
    page.locator(".written").nth(4).click()
    expect_step(page, 5)
    page.locator(".source .token").first.click()
    expect_step(page, 1)
    page.get_by_role("button", name="Play").click()
    expect_step(page, 3)
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_entering_text_and_reference_updates_player(visit, headlines):
    page = visit()
    submit_text(page, "Text", TEXT)
    expect(page.locator(".written .word")).to_have_text(
        [s.text for s in headlines.trace(TEXT).steps]
    )
    expect(page.get_by_role("textbox", name="Reference")).to_have_value("")
    page.keyboard.press("ArrowRight")  # after submit, arrow keys change the step
    expect_step(page, 3)
    page.get_by_role("textbox", name="Text").press("ArrowLeft")  # here it only moves the caret
    page.locator(".arrow").first.click()
    expect_step(page, 2)

    submit_text(page, "Reference", "Chen flabbergasts all")
    expect(page.locator(".loss .kind")).to_have_text(
        ["source only", "neither", "vocabulary only", "vocabulary only"]
    )
    page.get_by_role("button", name="Teacher forcing").click()
    expect(page.locator(".written .word")).to_have_text(["Chen", "flabbergasts", "all", "<eos>"])
    expect(page.locator(".why")).to_contain_text("a miss")


def test_url_restores_view_state(visit):
    page = visit(text=TEXT, reference="Chen speaks up")
    history_length = page.evaluate("history.length")
    page.locator(".loss tbody tr").nth(2).click()
    expect(page).to_have_url(re.compile("step=3&run=fed"))
    assert page.evaluate("history.length") == history_length
    page.reload()
    expect(page.locator(".written[aria-current] .word")).to_have_text("up")


def test_selecting_example_sets_reference_and_title(visit):
    page, example = visit(text=TEXT), load_examples()[1]
    page.get_by_role("button", name="Examples").click()
    page.get_by_text(example.title).click()
    expect(page.get_by_role("textbox", name="Reference")).to_have_value(example.reference)
    expect(page.locator("h1")).to_contain_text(example.shows)


def test_hover_shows_formula_and_click_shows_source_code(visit, headlines):
    page, step = visit(text=TEXT, step=3), headlines.trace(TEXT).steps[2]
    page.locator(".factor.generate").hover()
    expect(page.get_by_role("tooltip")).to_contain_text(
        f"sigmoid({step.switch_logit:.3f}) = {format_number(step.p_gen, 3)}"
    )
    expect(page.locator(".formulas math").first).to_be_hidden()
    page.get_by_text("This step in formulas").click()
    page.locator(".formulas summary").nth(2).click()
    expect(page.locator(".formulas [open] pre")).to_contain_text(
        "self.w_c(context), self.w_s(decoder_state)"
    )


def test_repeated_words_have_separate_heatmap_columns(visit):
    words = ["the", "cat", "sat", "on", "the", "mat"]
    expect(visit(text=" ".join(words)).locator(".heatmap .labels .word")).to_have_text(words)


def test_markup_in_input_is_escaped(visit):
    text = MARKUP + " <img src=x> <eos>"
    page = visit(text=text, reference=text, model="<b>*x*</b>")
    for words in (".source .token .word", ".heatmap .labels .word", ".loss tbody .word"):
        assert "".join(page.locator(words).all_inner_texts()).startswith(text.replace(" ", ""))
    expect(page.get_by_role("alert")).to_contain_text("There is no model '<b>*x*</b>'")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"text": " "}, "Type a text"),
        ({"text": "a " * 1001}, "1,001 tokens; the limit is 1,000"),
        ({"text": TEXT, "reference": "a " * 201}, "201 tokens; the limit is 200"),
        ({"text": "zorp 東京 🙂"}, "knows none of these words"),
        ({"text": TEXT, "model": "../assets/models/headlines.safetensors"}, "There is no model"),
    ],
)
def test_invalid_input_shows_message_and_is_preserved(visit, query, message):
    page = visit(**query)
    expect(page.locator(".ptrgen-message, .notice").first).to_contain_text(message)
    expect(page.get_by_role("textbox", name="Text")).to_have_value(query["text"])


def test_text_too_long_for_url_is_rendered_and_survives_reload(visit):
    page = visit()
    submit_text(page, "Text", "Parliament considered everything yesterday. " * 200)
    expect(page.locator(".source .token")).to_have_count(1000)
    expect(page.get_by_text("too long for a link")).to_be_visible()
    page.wait_for_url("**held=1")
    page.reload()
    expect(page.locator(".source .token")).to_have_count(1000)


@pytest.mark.parametrize(
    "text", [DEFAULT_EXAMPLE.text, "The mayor met " + "x" * 1000, "We met Zorp. " * 50]
)
def test_page_does_not_overflow_mobile_viewport(page, visit, text):
    page.set_viewport_size({"width": 390, "height": 844})
    visit(text=text, reference=text[:150])
    main = page.get_by_test_id("stMain")
    assert main.evaluate("main => main.scrollWidth") <= 390
    expect(page.get_by_role("button", name="Next step")).to_be_visible()


def test_theme_change_preserves_current_step(visit):
    page = visit(step=1)
    light_color = page.locator(".player").evaluate("player => getComputedStyle(player).color")
    page.keyboard.press("ArrowRight")
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".player")).not_to_have_css("color", light_color)
    expect(page.locator(".flow")).to_have_count(1)
    page.keyboard.press("ArrowRight")
    expect_step(page, 3)


def test_word_query_shows_rank_at_each_step(visit, headlines):
    page = visit(text=TEXT, step=3)
    submit_text(page, "Why not this word?", "Reveals")
    trace = headlines.trace(TEXT, watch=["reveals"])
    for t in (2, 3):
        (word,) = (word for word in trace.steps[t].candidates if word.token == "reveals")
        expect(page.locator(".answer")).to_contain_text(
            f"Step {t + 1}: “Reveals” ranks {word.rank:,} "
        )
        page.get_by_role("button", name="Next step").click()
    submit_text(page, "Why not this word?", "<i>")
    expect(page.locator(".answer")).to_contain_text("“<i>” is 3 tokens")
    expect(page.locator(".changes")).to_have_count(0)


def test_clicking_candidate_forces_output_prefix(visit, headlines):
    page, original = visit(text=TEXT, step=3), headlines.trace(TEXT)
    page.locator(".final li").nth(1).click()
    start = ["dr.", "chen", original.steps[2].candidates[1].token]
    expect_what_if(page, original, headlines.trace(TEXT, start=start))
    expect(page.locator(".why")).to_contain_text("forced to write")
    page.get_by_role("button", name="Reset").click()
    expect(page.locator(".changes")).to_have_count(0)
    expect(page.locator(".written .word")).to_have_text([step.text for step in original.steps])


def test_beam_search_renders_search_tree(visit, headlines):
    text = "The <b> tag costs <unk> and &amp; more."
    page, trace = visit(text=text), headlines.trace(text, beam=4)
    page.get_by_role("button", name="Beam 4").click()
    expect_what_if(page, headlines.trace(text), trace)
    labels = page.locator(".js-plotly-plot .textpoint")
    expect(labels.first).to_be_attached()
    assert sorted(labels.all_text_contents()) == sorted(node.text for node in trace.beam_tree)


def test_beam_tree_labels_do_not_overlap_on_phone(page, visit):
    page.set_viewport_size({"width": 390, "height": 844})
    labels = visit(what_if='{"beam": 4}').locator(".js-plotly-plot .textpoint")
    expect(labels.first).to_be_attached()
    boxes = labels.evaluate_all("all => all.map(label => label.getBoundingClientRect())")
    for a, b in combinations(boxes, 2):
        assert min(a["right"], b["right"]) <= max(a["left"], b["left"]) or (
            min(a["bottom"], b["bottom"]) <= max(a["top"], b["top"])
        )
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390


def test_search_settings_show_blocked_token_and_truncation_point(visit, headlines):
    page, text = visit(), f"{TEXT} " + "More. " * 600
    submit_text(page, "Text", text)
    expect(page.get_by_role("alert")).to_contain_text("Set truncate")
    click_button(page, "Decoding")
    page.get_by_role("spinbutton", name="Truncate").fill("6")
    page.get_by_role("spinbutton", name="Minimum length").fill("5")
    click_button(page, "Run")
    expect(page.locator(".source .stopped")).to_be_visible()
    trace = headlines.trace(text, truncate=6, min_length=5)
    page.locator(".written").nth(4).click()
    eos_candidate = trace.steps[4].candidates[0]
    assert read_rows(page, ".final li.blocked") == [
        ["<eos>", "", "blocked", format_number(eos_candidate.probability)]
    ]
    expect(page).to_have_url(re.compile("min_length%22%3A5"))


def test_expanded_formula_stays_open_and_updates_for_new_text(visit):
    page = visit(text=TEXT)
    page.get_by_text("This step in formulas").click()
    formula = page.locator(".formulas details").nth(1)
    formula.locator("summary").click()
    submit_text(page, "Text", "Okonkwo met the mayor.")
    expect(formula.locator(".values")).to_contain_text("P_vocab(Okonkwo)")
    expect(formula.locator("pre")).to_be_visible()
