"""The values that every part shares: the job, its facts and labels, and what a rule reports."""
