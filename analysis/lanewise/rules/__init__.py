"""One module per rule: traces in, findings and proposed edits out."""
