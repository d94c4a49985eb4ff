"""Thin Ray actors around logic that is tested without them."""
