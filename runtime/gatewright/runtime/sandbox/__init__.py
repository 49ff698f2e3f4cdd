"""How a program is started, and kept from what it should not read, write or reach."""
