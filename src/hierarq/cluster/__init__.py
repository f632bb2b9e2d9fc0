"""Work in other processes, through Ray: seeds on a cluster, and EHQ's agents kept apart."""
