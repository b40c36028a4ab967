"""What training draws on: consent, feedback and recorded turns."""
