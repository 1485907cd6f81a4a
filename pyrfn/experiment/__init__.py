"""From a recipe's options to the jobs that are left. `docs/architecture.md` follows the way."""
