"""The keys of a run, and loading them. Nothing here imports torch."""
