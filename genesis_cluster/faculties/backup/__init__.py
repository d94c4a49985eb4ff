"""Encrypted archives of a home. See docs/backup.md."""
