"""The rules, as plain values and functions. Nothing here opens a file or a socket, or starts a process."""
