"""Starting tasks and watching their agents, until each has a result and a receipt."""
