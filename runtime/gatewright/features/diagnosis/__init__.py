"""Why a run went wrong, and what to change."""
