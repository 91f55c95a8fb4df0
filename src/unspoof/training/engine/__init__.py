"""The Lightning loop and the run folder."""
