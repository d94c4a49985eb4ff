"""Runs a goal's proposers in a worker's process. `messages.py` says how the two sides talk."""
