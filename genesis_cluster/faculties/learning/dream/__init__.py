"""What the node does while it is idle: it tidies memory, and draws conclusions from its goals."""
