"""HTTP itself: the server, the router and their guards. The bridge and the sidecar share them."""
