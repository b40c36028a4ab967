"""Why a turn is held back, in words."""

from byline.evals.training.formats import Reason

REASONS: dict[Reason, str] = {
    "no_consent": "there was no consent when it was made",
    "withdrawn": "its consent has been withdrawn",
    "private": "its session is private, or read a file that now is",
    "terms": "its model's terms are not known to allow training",
    "closed": "its model is closed, whatever the lane is called",
    "mismatch": "its fingerprints are not those of the model that was asked",
    "unknown": "its receipt is gone, so its origin is unknown",
    "retold": "it repeats text that is barred",
    "real_screen": "its conversation had looked at your own desktop, camera or screen",
    "mail": "its conversation had read mail, which needs a consent of its own",
    "no_context": "all that it answers is withheld",
    "malformed": "it, or a reply before it, is empty or cut short, or has a broken tool call",
    "low_score": "it, or a reply before it, lacks a high enough rating",
    "needs_redaction": "it needs redacting, which token ids do not allow",
    "context_withheld": "some of its context is withheld, which token ids do not allow",
    "no_token_ids": "no token ids were recorded for it",
    "not_kept": "its text was never recorded, or has been deleted",
    "different_prompts": "the two answers are not to the same prompt",
    "other_answer": "the other answer of its pair is held back",
    "aside": "it is a summary, a shadow or a replay, and no part of a conversation",
}
