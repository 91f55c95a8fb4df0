"""From the results of many frames to one verdict."""
