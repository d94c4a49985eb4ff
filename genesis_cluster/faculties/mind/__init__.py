"""What Genesis attends to between requests, and how its recent record steers the planner."""
