"""The HTTP server: the only FastAPI and uvicorn."""
