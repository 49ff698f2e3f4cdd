"""Help users to write their own scorers, and to calibrate a judge."""
