"""What all frameworks of a generation share, and all that is assumed of a package that has no folder."""

PACKAGES = ()
