//! Finds in the text what the parsed value has lost: the line of a key, and whether a null was written or left out.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny};
use serde_yaml::Value;

/// The line of the value at `keys`, or of the nearest section above it that the text has.
pub fn line_of(text: &str, keys: &[&str]) -> Option<usize> {
    (1..=keys.len()).rev().find_map(|depth| {
        let stopped = Seek(&keys[..depth]).deserialize(serde_yaml::Deserializer::from_str(text)).err()?;
        Some(stopped.location()?.line())
    })
}

/// Walks to a path and fails there, because only the parser's errors carry positions.
struct Seek<'a>(&'a [&'a str]);

/// Matches one key, and fails on it if it is the path's last.
struct SeekKey<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a section")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        if self.0.is_empty() {
            return Err(de::Error::custom("found"));
        }
        while let Some(matches) = fields.next_key_seed(SeekKey(self.0))? {
            if matches { fields.next_value_seed(Seek(&self.0[1..]))? } else { _ = fields.next_value::<IgnoredAny>()? }
        }
        Ok(())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let wanted: usize =
            self.0.first().and_then(|index| index.parse().ok()).ok_or_else(|| de::Error::custom("found"))?;
        for _ in 0..wanted {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Seek(&self.0[1..]))?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for SeekKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl de::Visitor<'_> for SeekKey<'_> {
    type Value = bool;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        match self.0 {
            [last] if *last == key => Err(E::custom("found")),
            path => Ok(path.first() == Some(&key)),
        }
    }
}

/// The dotted path of the first key with nothing after it. `root` is what the text parses to.
pub fn first_blank(text: &str, root: &Value) -> Option<String> {
    Blanks(root).deserialize(serde_yaml::Deserializer::from_str(text)).ok().flatten()
}

/// Reads the text again beside its value, and reads each null as the word that stood for it.
struct Blanks<'a>(&'a Value);

fn inside(key: impl fmt::Display, path: &str) -> String {
    if path.is_empty() { key.to_string() } else { format!("{key}.{path}") }
}

impl<'de> DeserializeSeed<'de> for Blanks<'_> {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        match self.0 {
            Value::Null => Ok(String::deserialize(deserializer)?.is_empty().then(String::new)),
            Value::Mapping(_) | Value::Sequence(_) => deserializer.deserialize_any(self),
            _ => IgnoredAny::deserialize(deserializer).map(|_| None),
        }
    }
}

impl<'de> de::Visitor<'de> for Blanks<'_> {
    type Value = Option<String>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a section")
    }

    /// A file's name, which has since been made a section with the file's text.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut first = None;
        while let Some(key) = fields.next_key::<Value>()? {
            // A merge key is not in the value, and what it brings is checked where it was written.
            let found = fields.next_value_seed(Blanks(self.0.get(&key).unwrap_or(&Value::Bool(true))))?;
            first = first.or(found.map(|path| inside(key.as_str().unwrap_or("?"), &path)));
        }
        Ok(first)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut first = None;
        for (index, item) in self.0.as_sequence().into_iter().flatten().enumerate() {
            first = first.or(items.next_element_seed(Blanks(item))?.flatten().map(|path| inside(index, &path)));
        }
        Ok(first)
    }
}
