"""Tools beyond the agent's own: MCP servers, the web, forged tools and skills."""
