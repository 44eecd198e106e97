"""The connection to the aggregator: joining, proxies, retries and pacing."""
