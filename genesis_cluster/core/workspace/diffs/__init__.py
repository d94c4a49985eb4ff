"""Taking a patch apart: its encoding, its commits, and what each does to each file."""
