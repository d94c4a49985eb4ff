"""What variables and expressions are worth while the tests run."""
