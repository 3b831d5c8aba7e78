"""One thin module per wire prefix: unpack, call the domain, shape the answer."""
