"""Generated from proto/: what actors exchange. It may change in any release."""
