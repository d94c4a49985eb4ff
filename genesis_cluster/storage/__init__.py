"""Durable state in LMDB."""
