"""The rules, as plain values and functions: no file, socket, process or clock."""
