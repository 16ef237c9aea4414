"""Recall measurement and plots."""
