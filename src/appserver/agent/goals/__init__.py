"""An objective that a thread pursues over as many turns as it takes."""
