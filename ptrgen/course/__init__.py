"""Lessons: Markdown files whose values and correct answers are computed from a model."""
