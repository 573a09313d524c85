//! Makes runs from the logs of other tools.
