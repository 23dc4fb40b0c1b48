"""Finding where a posterior has its mass, before anything integrates or samples it."""
