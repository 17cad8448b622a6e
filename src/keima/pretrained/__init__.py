"""The pretrained models. Each folder has a README.md on how it was trained."""
