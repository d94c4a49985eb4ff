"""Changes to Genesis itself: what may change, the evidence for it, and installed versions."""
