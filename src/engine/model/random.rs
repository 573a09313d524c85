//! Whatever is random belongs to a step, a job, a worker or a process, so that a change to one changes no other's.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// For a process with many draws. `purpose` is at most 16 bytes, and `index` tells apart the streams of one purpose.
pub fn stream(seed: u64, purpose: &str, index: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&index.to_le_bytes());
    key[16..16 + purpose.len()].copy_from_slice(purpose.as_bytes());
    ChaCha8Rng::from_seed(key)
}

/// One draw, which depends only on the seed and on what it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Draw(u64);

impl Draw {
    pub fn new(seed: u64, purpose: &str) -> Self {
        purpose.bytes().fold(Self(0).of(seed), |draw, byte| draw.of(byte.into()))
    }

    /// The draw of one of many things, such as a job by its id. This is a step of SplitMix64.
    pub fn of(self, key: u64) -> Self {
        let bits = self.0.wrapping_add(key.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ (bits >> 31))
    }

    /// Uniform, from 0 up to 1.
    pub fn share(self) -> f64 {
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_keys_seeds_and_purposes_draw_evenly_and_independently() {
        let pairs: [fn(u64) -> [Draw; 2]; 3] = [
            |n| [n, n + 1].map(|key| Draw::new(0, "a").of(key)),
            |n| [0, 1].map(|seed| Draw::new(seed, "a").of(n)),
            |n| ["a", "b"].map(|purpose| Draw::new(n, purpose)),
        ];
        for pair in pairs {
            let mut cells = [[0; 4]; 4];
            (0..16_000).map(|n| pair(n).map(|draw| (draw.share() * 4.0) as usize)).for_each(|[a, b]| cells[a][b] += 1);
            assert!(cells.as_flattened().iter().all(|count| (880..1120).contains(count)), "{cells:?}");
        }
    }
}
