"""The queue on many machines, through a Temporal cluster."""
