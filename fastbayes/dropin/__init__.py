"""Other libraries' interfaces on fastbayes's engines: change the import, keep the script."""
