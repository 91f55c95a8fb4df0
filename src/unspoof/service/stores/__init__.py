"""Where sessions wait between their frames."""
