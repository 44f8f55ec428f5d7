"""The study file as frozen, validated types. Nothing here imports an array library: `status` must start fast."""
