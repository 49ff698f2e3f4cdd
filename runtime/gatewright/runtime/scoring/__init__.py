"""Apply a case's checks to a trial."""
