"""The Train page: train a small model and watch its curves."""

from ptrgen.ui import input_bar, shell, training

with shell.page_context("train"):
    subtitle = "Nobody tells the switch what to do: it learns from the loss alone."
    input_bar.render_page_title("How does it learn to copy?", subtitle)
    training.render_train_page()
