"""What the latest changes to the code say of where a fault is, and of how to mend it."""
