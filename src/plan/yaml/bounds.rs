//! Refuses small texts that would take the parser a long time or a lot of memory.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, VariantAccess};

/// The parser's time grows with the square of this, and the stack with this.
pub const MAX_DEPTH: usize = 128;
/// Of a text that has aliases, once they are expanded.
const MAX_EXPANDED_MIB: usize = 64;
/// About what a parsed value takes, apart from its text.
const VALUE_BYTES: usize = 64;

pub fn check(text: &str) -> Result<(), String> {
    let mut depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"[{".contains(&byte))).saturating_sub(b"]}".contains(&byte).into());
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_DEPTH) {
        return Err(format!("its brackets are nested deeper than the limit of {MAX_DEPTH}"));
    }
    if !(text.contains('&') && text.contains('*')) {
        return Ok(());
    }
    let budget = Cell::new(Some(MAX_EXPANDED_MIB << 20));
    // Any other error is for the real parse to report.
    _ = Weigh(&budget).deserialize(serde_yaml::Deserializer::from_str(text));
    budget
        .get()
        .map(drop)
        .ok_or(format!("with its aliases it expands to more than the limit of {MAX_EXPANDED_MIB} MiB"))
}

/// Visits every value, as often as aliases repeat it, until the budget is spent.
#[derive(Clone, Copy)]
struct Weigh<'a>(&'a Cell<Option<usize>>);

impl Weigh<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.update(|budget| budget?.checked_sub(bytes));
        self.0.get().map(drop).ok_or_else(|| E::custom("too large"))
    }
}

impl<'de> DeserializeSeed<'de> for Weigh<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! weightless {
    ($($visit:ident($($kind:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> de::Visitor<'de> for Weigh<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    weightless!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while fields.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
