"""Hamwise: a Bayesian spam filter for Postfix and Sendmail."""
