"""One small protocol, the local engine and hosted endpoints."""
