"""Development scripts. Run one from the repository's root, as `python -m scripts.FOLDER.NAME`."""
