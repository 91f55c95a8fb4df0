"""Fitting heads and thresholds to data, without PyTorch."""
