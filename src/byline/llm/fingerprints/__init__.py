"""Telling from the shape of a reply who made it. No I/O, but for reading the built-in rules."""

from byline.llm.fingerprints.examiner import Examiner
from byline.llm.fingerprints.marks import Marks
from byline.llm.fingerprints.rules import Rules
from byline.llm.fingerprints.verdict import Judgement, NameClaim

__all__ = ["Examiner", "Judgement", "Marks", "NameClaim", "Rules"]
