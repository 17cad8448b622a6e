"""The pipeline's stages, each of which is one function, and the table of what each stage reads."""
