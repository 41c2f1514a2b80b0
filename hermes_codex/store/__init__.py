"""What the bridge keeps on disk. docs/storage.md describes the format."""
