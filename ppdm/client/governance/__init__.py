"""What may leave a party, and the proof of what did: the gate, policy, log and erasure."""
