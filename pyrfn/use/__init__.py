"""What a finished run is used for, beyond labelling a clip."""
