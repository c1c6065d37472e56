"""Optimised implementations of what `model/` defines. Tests hold each equal to the reference."""
