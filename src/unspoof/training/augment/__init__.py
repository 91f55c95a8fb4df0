"""Changes to a photo, and attacks made from live ones."""
