"""Who may do what: tokens, granted approvals and private paths."""
