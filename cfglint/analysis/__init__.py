"""What is worked out from a job for rules and reports to share."""
