"""`verify` on merged commits of public repositories, as they are and spoiled."""
