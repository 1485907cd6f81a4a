"""The release, for layers that must not import the package's own public names."""

__version__ = "0.1.0"
