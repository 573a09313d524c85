//! Charts, and their encoding as PNG, SVG and EPS.
