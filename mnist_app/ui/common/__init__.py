"""Widgets and components that several tabs share."""
