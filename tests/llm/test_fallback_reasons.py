from byline.core.config import Settings
from byline.core.conversation import Failure
from byline.llm.routing import resolve
from byline.llm.routing.fallback_reasons import fallback_in, passed_over, tried, with_fallback
from byline.llm.routing.routes import Candidate

REASON = "it comes next in the route smart; a/b picked that route for this subagent"


def test_a_reason_without_a_fallback_has_none():
    assert fallback_in(with_fallback(REASON, [])) is None


def test_each_clause_keeps_the_wording_of_stored_receipts_and_is_read_back():
    choice, failure = resolve("openai/gpt-5.5", Settings()), Failure("killed", "In /a/path.")
    clauses = [
        passed_over(Candidate(choice, 0, failure, None)),
        tried(choice, failure, was_refused=True),
        tried(choice, failure, was_refused=False),
    ]
    assert clauses == [
        "openai/gpt-5.5 was passed over, since it is switched off",
        "openai/gpt-5.5 was refused (killed)",
        "openai/gpt-5.5 failed (killed)",
    ]
    for first in range(len(clauses)):
        assert fallback_in(with_fallback(REASON, clauses[first:])) == "; ".join(clauses[first:])
