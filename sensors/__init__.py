"""Tools for a vehicle's other sensors. They do not import each other, and the OCR code imports none of them."""
