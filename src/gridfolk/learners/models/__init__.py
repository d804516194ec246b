"""The networks that neural learners share: one interface, and two back ends."""
