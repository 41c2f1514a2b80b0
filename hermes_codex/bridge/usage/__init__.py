"""How many tokens the tasks have used, and how much of the plan is left."""
