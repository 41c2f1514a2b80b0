"""An agent process that outlives the bridge: its keeper, and the files through which the two talk."""
