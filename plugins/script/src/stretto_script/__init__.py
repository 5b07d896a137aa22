"""A backend that plays a script, and test tools for plugin authors."""
