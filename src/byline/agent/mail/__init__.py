"""The user's mail, over IMAP and SMTP."""
