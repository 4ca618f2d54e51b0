"""The errors that nbspam raises on purpose. Each message names the cause and, where there is one, the remedy."""


class NbspamError(Exception):
    """Bad input of any kind."""


class ModelError(NbspamError):
    """A model file cannot be read or written."""


class StoreError(NbspamError):
    """Mail cannot be read."""


class SettingsError(NbspamError, ValueError):
    """A setting or a class name is not valid."""
