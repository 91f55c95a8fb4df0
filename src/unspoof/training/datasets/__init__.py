"""Which rows are drawn, and the examples that each task makes of them."""
