"""The checks. Each is a function that yields what it has to say of a change."""
