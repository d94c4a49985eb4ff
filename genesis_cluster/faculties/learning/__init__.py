"""What makes the next goal cheaper, and the experiments that show whether it does."""
