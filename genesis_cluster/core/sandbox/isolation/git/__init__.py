"""The git repository that tests find at the root of a box. It is written without running git."""
