"""`genesis run`: a command's whole output is kept, and only the useful lines are shown."""
