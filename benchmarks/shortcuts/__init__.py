"""`verify` on patches that make a failing test pass without being right."""
