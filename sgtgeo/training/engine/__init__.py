"""Steps, checkpoints, processes and trackers. Nothing here knows where the targets came from."""
