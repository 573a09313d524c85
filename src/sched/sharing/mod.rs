//! Sharing between users: DRF offers and guaranteed pools.
