"""The names that the probe gives to the code under test. The host needs them too."""

MARKS = "__genesis_ran__"
OBSERVER = "__genesis__"
REST = 0
"""The site of the step that holds whatever a test did outside its observed statements."""
