"""Writing, finding and verifying runs, and the papermill runner."""
