"""What the agent can look up: files, attachments, instructions, skills and memory."""
