"""Boxes in which untrusted commands run. `backends` is the way in; docs/sandbox.md has the guarantees."""
