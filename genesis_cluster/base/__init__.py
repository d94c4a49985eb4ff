"""What all other parts use: the home, storage, telemetry, secrets and the integrity check."""
