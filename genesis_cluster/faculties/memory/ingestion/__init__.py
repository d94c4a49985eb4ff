"""From the user's files and words to memories. This runs in the client."""
