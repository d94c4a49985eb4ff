"""Sources of candidate patches. They propose; they never judge."""
