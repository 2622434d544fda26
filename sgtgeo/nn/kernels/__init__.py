"""The fused back ends. Nothing here is public."""
