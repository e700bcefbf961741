"""What people type: experiment sheets, plate maps, tables of rates and the home's settings."""
