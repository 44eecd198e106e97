"""ppdm-client: one party's side of a study."""

import os

# Before gRPC loads. Its own resolver misses the names that a VPN or split DNS provides.
os.environ.setdefault("GRPC_DNS_RESOLVER", "native")
