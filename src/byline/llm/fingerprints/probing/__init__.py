"""Naming a tokenizer from the prompt counts of a few made-up texts. No I/O."""
