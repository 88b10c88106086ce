"""Classes and labels, on their way from the files to the heads."""
