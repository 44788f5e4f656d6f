"""Agents working together."""
