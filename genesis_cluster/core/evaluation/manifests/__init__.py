"""Reading the files in which a project declares its dependencies."""
