"""A model's parameters, and their posterior density in coordinates without bounds."""
