"""SPF, DKIM, DMARC, ARC and DNS lists: the only DNS."""
