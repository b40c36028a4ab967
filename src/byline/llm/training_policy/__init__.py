"""What may be trained on: consent, models' terms, and the one gate that applies them. No I/O."""
