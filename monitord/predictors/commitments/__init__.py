"""What service levels and rules share: the cases that they apply to, the activities that they name, and clocks."""
