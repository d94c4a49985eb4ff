"""Mutating the genome, and promoting only what has proved better."""
