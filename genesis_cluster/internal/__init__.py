"""Generated from proto/: what actors exchange. Those that stored messages embed may only gain fields."""
