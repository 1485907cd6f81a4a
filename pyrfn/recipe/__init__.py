"""What the stages of a recipe do: plan the runs, give them folders, gather their results."""
