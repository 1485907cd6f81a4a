"""Thin commands. Each imports what it needs when called, so that the others start quickly."""
