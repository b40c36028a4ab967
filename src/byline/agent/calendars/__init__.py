"""Calendars: CalDAV accounts and read-only .ics feeds."""
