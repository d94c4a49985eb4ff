"""The wire protocols of model servers, each on its official SDK."""
