"""Layers and backbones. This package imports only torch."""
