"""What people and programs talk to. A front end reaches the node through the client alone."""
