"""The rules' view of whole launches, and the parts of older rules that only those show."""
