"""The pipeline's stages."""
