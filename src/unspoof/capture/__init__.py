"""A local camera: watching it, running a session on it, and collecting photos from it."""
