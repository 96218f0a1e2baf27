"""What runs inside the agents: hooks, the dsh plugin, agent tools, and the wiring that installs them."""
