"""The work of `steps/*.sh`. Each step takes the directories that it reads and writes."""
