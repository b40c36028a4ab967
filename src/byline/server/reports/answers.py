"""What each answer to an approval does, in the words of a button. No I/O."""

from byline.core.conversation.approval import Answer, Approval, ApprovalDecision

_USUAL: dict[Answer, str] = {
    "once": "Allow once",
    "session": "Allow for this conversation",
    "always": "Always allow",
    "no": "Deny",
}
_UNTIL_NEXT_MESSAGE: dict[Answer, str] = {"once": "Allow until my next message"}
_WHILE_BROWSING: dict[Answer, str] = {"once": "Allow while its browser is open"}
_SEARCH: dict[Answer, str] = {"once": "Search", "session": "Allow searches in this conversation"}
_BY_KIND: dict[str, dict[Answer, str]] = {
    "schedule": {"once": "Add the schedule", "no": "Do not add it"},
    "unschedule": {"once": "Remove the schedule", "no": "Keep it"},
    "edit": {"once": "Make this change", "session": "Allow all edits"},
    "write_command": {"once": "Run it", "session": "Allow this command from now on"},
    "command": {"once": "Run it with no sandbox"},
    "without_undo": {"once": "Go on without undo"},
    "port": {"once": "Open the port", "no": "Keep it closed"},
    "note": {"once": "Remember it", "no": "Do not remember it"},
    "safety_check": {"once": "Go on despite the warning"},
    "site": _WHILE_BROWSING,
    "page_hosts": _WHILE_BROWSING,
    "login": {"once": "Sign in"},
    "app": _UNTIL_NEXT_MESSAGE,
    "unconfined_app": _UNTIL_NEXT_MESSAGE,
    "open_app": _UNTIL_NEXT_MESSAGE,
    "take_over": {"once": "It is done", "no": "Not now"},
    "search": _SEARCH,
    "store_search": _SEARCH,
    "private_search": _SEARCH,
    "purchase": {"once": "Buy", "no": "Do not buy"},
    "share_address": {"once": "Give my address"},
    "send_mail": {"once": "Send", "no": "Do not send"},
    "draft_mail": {"once": "Save the draft", "session": "Allow drafts in this conversation"},
    "private_draft": {"once": "Save the draft"},
    "file_mail": {"once": "Make this change", "session": "Allow such changes in this conversation"},
    "calendar": {"once": "Change the calendar"},
    "connector_question": {"no": "Decline"},
}


def answer_labels(approval: Approval) -> dict[Answer, str]:
    """For the answers that it takes, the narrowest yes first."""
    labels = _USUAL | _BY_KIND.get(approval.kind, {})
    return {answer: words for answer, words in labels.items() if answer in approval.answers}


def decision_label(approval: Approval, decision: ApprovalDecision) -> str:
    """What was approved may go on or recur, as a schedule does, so "once" could mislead."""
    is_own_yes = decision.answer == "once" and "once" in _BY_KIND.get(approval.kind, {})
    return "Approved" if is_own_yes else decision.in_words
