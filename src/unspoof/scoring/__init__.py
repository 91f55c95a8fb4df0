"""Running a model over a manifest, on one machine or many."""
