"""Other programs' file formats, edited so that every other byte stays."""
