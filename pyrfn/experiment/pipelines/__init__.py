"""The jobs behind a cell: those of a network, or those of a system whose scores are normalised."""
