Collocation = None
