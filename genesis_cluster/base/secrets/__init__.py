"""Finding secrets in text and files, and taking them out."""
