"""The deck's operations as MCP tools."""
