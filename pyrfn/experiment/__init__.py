"""From the options of a `run.sh` to the lists of runs that its steps work through."""
