"""Changing a model. Everything here may import numpy; scoring one message needs none of it."""
