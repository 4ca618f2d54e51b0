"""How well a filter does on mail that it has not seen. Nothing here touches a model file."""
