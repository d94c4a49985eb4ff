"""Named tokens: who a caller is, and what they may do. `roles.py` is the place to start."""
