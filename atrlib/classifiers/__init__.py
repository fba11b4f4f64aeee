"""Features to class scores. Each classifier is a dataclass of arrays and numbers."""
