"""What connectors, mail, calendars and stores share."""
