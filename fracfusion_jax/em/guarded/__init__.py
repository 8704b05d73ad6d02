"""The network of the bundled `em`."""
