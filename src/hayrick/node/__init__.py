"""A store in a cluster: the copies on its disks, and the calls by which gateways and other stores reach them."""
