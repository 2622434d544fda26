"""``sgtgeo predict``: files in, files out, on this machine or on Ray, and going on after a kill."""
