"""Snapshots, environments and patches: everything that touches a repository's files."""
