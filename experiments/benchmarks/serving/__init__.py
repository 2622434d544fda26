"""Jobs and the server, measured from outside through the command."""
