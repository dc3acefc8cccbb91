"""One module for each outside system: how to install, start and stop it on loopback."""
