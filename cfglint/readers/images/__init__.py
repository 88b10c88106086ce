"""Image headers, and what each decoder makes of them."""
