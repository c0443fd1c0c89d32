"""Alerts on their way out: `held` gathers and `wording` words them, `delivery` sends and `queries` lists them."""
