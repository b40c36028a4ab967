"""Commands that talk to the agent, and manage its sessions."""
