"""A file for each provider, named as in `--model`; and the wire protocols, each on its official SDK."""
