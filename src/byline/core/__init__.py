"""What every other package builds on: errors, conversation types, the catalogue and settings."""
