"""SQLite and PostgreSQL behind one small protocol."""
