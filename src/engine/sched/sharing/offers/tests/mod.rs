mod properties;
mod reference;
mod vectors;
