"""Two-way runs: what a keeper says to its agent, and what it records of the replies."""
