"""The project's tests that the test command leaves out, and that the change may break."""
