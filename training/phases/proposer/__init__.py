"""Training the network that shortlists from any library."""
