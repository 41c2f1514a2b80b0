"""Asking Hermes, by its gateway or its command line."""
