"""The service behind every route and dialect: it accepts tasks, runs them, and keeps their history."""
