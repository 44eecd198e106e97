"""Internal. Risk, information loss, patterns, anonymity and association."""
