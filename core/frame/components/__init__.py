"""The components that know no anatomy. Each imports its heavy libraries when it first runs."""
