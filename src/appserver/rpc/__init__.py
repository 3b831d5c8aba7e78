"""JSON-RPC: framing, transports, connections and dispatch."""
