"""Many clients at once, by WebSocket over TCP or a unix socket."""
