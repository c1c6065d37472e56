"""Steps through a deck, and checks the layout of each slide."""

from playwright.sync_api import expect

from ptrgen.course.lesson_registry import find_lesson_files, load_lesson

MIN_FONT_SIZE_PX = 18
_FIND_OVERFLOW_JS = """root => {
  const scrolls = (n) => n.scrollHeight > n.clientHeight + 2 || n.scrollWidth > n.clientWidth + 2;
  const canScroll = (n) => n.checkVisibility() && /auto|scroll/.test(getComputedStyle(n).overflow);
  const boxes = [document.documentElement, ...[...root.querySelectorAll("*")].filter(canScroll)];
  const below = root.getBoundingClientRect().bottom > innerHeight + 1 ? ["the window"] : [];
  return [...below, ...boxes.filter(scrolls).map((node) => node.className)];
}"""
# A subscript or superscript counts as part of its formula. SVG text is measured as displayed.
_FIND_SMALLEST_TEXT_JS = """root => [...root.querySelectorAll(":not(math *, tspan)")]
  .filter((n) => n.checkVisibility({ visibilityProperty: true }) && n.getClientRects().length)
  .filter((n) => n.matches("math, input, text") ||
    [...n.childNodes].some((child) => child.data?.trim()))
  .map((n) => [parseFloat(getComputedStyle(n).fontSize) * (n.getScreenCTM?.().a ?? 1),
    n.textContent])
  .reduce((a, b) => (b[0] < a[0] ? b : a))"""


def load_questions(lesson_directory=None):
    return {
        name: [card.question for card in load_lesson(path).cards]
        for name, path in find_lesson_files(lesson_directory).items()
    }


def list_slide_positions(questions_by_lesson):
    """Return the `data-position` value of each slide state, in Page Down order."""
    return [
        f"{name} {card_number} {phase}"
        for name, questions in questions_by_lesson.items()
        for card_number, question in enumerate(questions, 1)
        for phase in (["asking", "revealed"] if question else ["revealed"])
    ]


def assert_slide_sequence(page, expected_positions):
    """Page through the slides. Each must fit, hide its answer, and in the class be legible."""
    course, problems = page.locator(".course"), []
    for position in expected_positions:
        expect(course).to_have_attribute("data-position", position)
        if position.endswith("asking"):
            answers = page.locator(".answer *, .choice.right, .flow li, .secret")
            assert not answers.filter(visible=True).count()
        problems += [(position, element) for element in course.evaluate(_FIND_OVERFLOW_JS)]
        font_size, text = course.evaluate(_FIND_SMALLEST_TEXT_JS)
        if position.startswith("class-plan") and font_size < MIN_FONT_SIZE_PX:
            problems.append((position, font_size, text))
        page.keyboard.press("PageDown")
    assert problems == []
