"""Prices, in cents, for a small bookshop."""
