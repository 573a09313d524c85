//! Each source of randomness has a stream of its own, so that adding a draw to one changes no other.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// `purpose` is at most 16 bytes. `index` tells apart the streams of one purpose.
pub fn stream(seed: u64, purpose: &str, index: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&index.to_le_bytes());
    key[16..16 + purpose.len()].copy_from_slice(purpose.as_bytes());
    ChaCha8Rng::from_seed(key)
}
