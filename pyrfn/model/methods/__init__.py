"""Domain-generalisation methods, one file each."""
