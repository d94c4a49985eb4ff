"""Starting, finding and stopping the background node."""
