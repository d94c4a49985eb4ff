"""The MCP server. Each tool's docstring is the description that an agent reads."""
