"""Installing, uninstalling and checking: all that touches the settings of other programs."""
