"""Runs the IR over all lanes of one workgroup and yields traces."""
