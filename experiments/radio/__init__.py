"""Scoring radio models beside classical filters, and writing the radio datasets out."""
