"""A record of the wire, for finding out what a client and the server said to each other."""
