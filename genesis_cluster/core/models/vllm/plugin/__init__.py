"""This folder is put on vLLM's import path, so its modules can import nothing of Genesis."""
