"""`byline doctor --live`: trying a real model with a few small calls."""
