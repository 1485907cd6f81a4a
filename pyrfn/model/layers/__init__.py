"""Layers and losses. They import only torch."""
