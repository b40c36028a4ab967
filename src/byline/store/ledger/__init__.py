"""What the proxy records and checks for each call: receipts, budgets and kill switches."""
