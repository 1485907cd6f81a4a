"""One file a corpus: where to get it, and how it becomes data directories."""
