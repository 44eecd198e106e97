"""The linkage bound of a release, from its method's likelihood."""
