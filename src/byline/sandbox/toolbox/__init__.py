"""Python libraries for documents and charts, which commands can import with no network."""
