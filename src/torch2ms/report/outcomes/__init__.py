"""What the jobs give back, for the reports to show."""
