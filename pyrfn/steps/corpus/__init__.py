"""Stages 0 and 1 of any corpus."""
