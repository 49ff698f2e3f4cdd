"""Each feature is one folder, with its logic, its commands and its reports."""
