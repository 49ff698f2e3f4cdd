"""The rules of a gate. Each turns results, or files, into findings."""
