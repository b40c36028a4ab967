"""The ways in which a person uses Byline."""
