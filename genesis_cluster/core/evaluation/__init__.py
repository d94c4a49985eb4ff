"""The only judge of a patch."""
