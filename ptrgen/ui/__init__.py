"""Streamlit state, caching and shared widgets."""
