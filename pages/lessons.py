"""The Lessons page: cards that ask for a prediction and then reveal the model's output."""

from ptrgen.ui import course, shell

with shell.page_context("lessons"):
    course.render_course(is_deck=False)
