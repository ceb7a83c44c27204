"""Kiosk mode, for an unattended screen."""
