"""Getting started: the configuration, the recipes and services that run nbspam, and `doctor`."""
