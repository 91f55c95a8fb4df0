"""Manifests, and readers for the public data sets."""
