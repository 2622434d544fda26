"""Tagging at scale: jobs that survive, worker processes, Ray, and HTTP. The extras are imported where they are used."""
