"""Read and write halfpint's files. Nothing here imports torch or pydantic."""
