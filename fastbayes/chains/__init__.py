"""What every sampler shares: the run loop, the draws and their diagnostics."""
