"""`byline probe`: a few tiny calls whose prompt counts name the tokenizer."""
