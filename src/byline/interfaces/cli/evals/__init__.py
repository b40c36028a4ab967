"""Commands that compare models and gather training data."""
