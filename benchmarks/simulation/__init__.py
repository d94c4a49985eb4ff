"""Two machines that run the real planner, stores and peer protocol, under faults that follow from a seed."""
