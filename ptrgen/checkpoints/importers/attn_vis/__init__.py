"""Recordings in the format of abisee/attn_vis."""
