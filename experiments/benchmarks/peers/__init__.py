"""What users would pick instead of sgtgeo."""
