"""Ways to reach the user away from the page: ntfy, webhooks, Telegram and Matrix."""
