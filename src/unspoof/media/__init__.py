"""Decoding photos and videos, within stated limits."""
