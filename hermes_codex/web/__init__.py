"""The HTTP edge: the server, its guards, and the routes, which only translate to and from the bridge."""
