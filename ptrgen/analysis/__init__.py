"""Metrics, health checks and explanations of model outputs."""
