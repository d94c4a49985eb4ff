"""Running untrusted code: isolation, and the test runners inside it."""
