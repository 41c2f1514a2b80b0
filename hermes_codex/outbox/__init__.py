"""The JSONL files through which calls made outside the bridge reach its history."""
