"""The contract of each stage, as checks that any plugin can run on its own components.

In a test, `assert_contracts("NAME")` is all that is needed. `frame plugin check NAME` prints the same outcomes.
"""

from frame.testing.checks import CHECKS
from frame.testing.runner import Outcome, assert_contracts, check, check_component, registered

__all__ = ["CHECKS", "Outcome", "assert_contracts", "check", "check_component", "registered"]
