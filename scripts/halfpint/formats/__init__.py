"""The formats of halfpint's files. Nothing here imports torch or pydantic."""
