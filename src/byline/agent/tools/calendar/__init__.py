"""The calendar tool."""
