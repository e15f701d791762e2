"""The recognizer's character set.

The CTC classes are base characters; case and accent are separate outputs. Uncertainty between c and C, or e and é,
therefore does not lower the probability of the base character.
"""

PICTOGRAM, UNKNOWN = "→", "\ufffd"  # UNKNOWN is the label of an entire word in a non-Latin script
ALPHABET = " ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-/.,:'\"%$&!?()#+@*" + PICTOGRAM + "°€£=;_µ²³ßÆŒÞŊ" + UNKNOWN
