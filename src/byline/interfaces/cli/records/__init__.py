"""Commands that tell which model answered, what it saw and what it cost."""
