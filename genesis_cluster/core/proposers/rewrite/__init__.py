"""A model rewrites the suspect code."""
