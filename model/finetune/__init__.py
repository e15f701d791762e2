"""Fine-tunes the networks on a user's photos, and writes the weights only if validation shows that they are better."""
