"""Alerts about single cases: `watch` decides which hold, `wording` words them, `delivery` sends them."""
