"""Opening the database, on SQLite or PostgreSQL, and its schema."""
