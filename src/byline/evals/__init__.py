"""Comparing models, and gathering data to train them."""
