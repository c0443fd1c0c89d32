"""What every trainer shares: cases in, and clocks and calibrated limits around the chain that it learns."""
