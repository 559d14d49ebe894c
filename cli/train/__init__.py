"""Make a bundle from your own structures."""
