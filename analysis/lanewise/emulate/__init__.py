"""Runs a whole launch over real bytes, with workgroups and lanes as array axes."""
