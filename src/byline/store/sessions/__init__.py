"""Sessions and what belongs to them: transcripts, schedules and the network log."""
