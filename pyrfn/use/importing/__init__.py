"""`pyrfn import`: an ordinary run, made of a model from outside."""
