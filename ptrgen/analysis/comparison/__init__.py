"""Compares models on one data set, and explains where their scores differ."""
