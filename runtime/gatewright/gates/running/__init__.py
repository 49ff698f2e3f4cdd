"""The runs that a gate makes: its own trials, the control, and the audit."""
