"""A TOML file for each agent, and an adapter for each whose hooks or files we know."""
