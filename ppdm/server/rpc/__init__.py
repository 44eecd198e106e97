"""The listeners, and the gRPC calls that they answer."""
