"""Attacks and rooms drawn from live photos, for training and for `adapt`."""
