"""The Deck page: the lessons as slides, for a projector and a presentation remote."""

from ptrgen.ui import course, shell

with shell.page_context("deck"):
    course.render_course(is_deck=True)
