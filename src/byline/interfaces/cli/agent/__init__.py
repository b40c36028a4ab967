"""Commands that show and set what the agent may use."""
