"""``sgtgeo serve``: the model behind HTTP, on FastAPI and uvicorn."""
