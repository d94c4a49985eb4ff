"""The optional parts. Each plugs into the core through a port, and can be switched off."""
