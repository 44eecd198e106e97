"""gRPC settings on which both sides must agree."""

_PING_MS = 20_000
# On a slow line, a ping's answer queues behind data.
_ANSWER_MS = 45_000

# Pings find a stalled connection, and keep a firewall from dropping a waiting one.
_KEEPALIVE = (
    ("grpc.keepalive_time_ms", _PING_MS),
    ("grpc.keepalive_timeout_ms", _ANSWER_MS),
    ("grpc.http2.ping_timeout_ms", _ANSWER_MS),
    ("grpc.http2.max_pings_without_data", 0),
)

CLIENT = (
    *_KEEPALIVE,
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 3_000),
    # Otherwise a new channel inherits an old one's failure and backoff.
    ("grpc.use_local_subchannel_pool", 1),
    # ppdm retries by itself, and gRPC would keep a copy of each upload to do the same.
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
)

SERVER = (
    *_KEEPALIVE,
    # Below the clients' interval, or they are dropped for "Too many pings".
    ("grpc.http2.min_ping_interval_without_data_ms", _PING_MS // 4),
    # Otherwise a second server silently takes a share of the port's connections.
    ("grpc.so_reuseport", 0),
    ("grpc.server_handshake_timeout_ms", 20_000),
    ("grpc.max_connection_idle_ms", 600_000),
)
