"""Getting started: the configuration, what is known of providers, and the service that keeps `sort` running."""
