"""The models that the SRFGP is compared with."""
