//! Reads a value as the type that is wanted, where YAML took it for another: `"4"` as a number, `1001` as a name and
//! `KILL` as the choice `kill`.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_yaml::{Error, Value};

pub struct Lenient(pub Value);

impl Lenient {
    fn number(self) -> Value {
        self.0.as_str().and_then(|text| text.trim().parse().ok()).map_or(self.0, Value::Number)
    }

    fn whole_number(self) -> Value {
        let number = self.number();
        let is_whole = |float: &f64| number.is_f64() && float.fract() == 0.0 && float.abs() < 1e15;
        number.as_f64().filter(is_whole).map_or(number, |float| Value::from(float as i64))
    }

    fn truth(self) -> Value {
        match self.0.as_str().map(|text| text.trim().to_lowercase()).as_deref() {
            Some("true" | "yes" | "on") => true.into(),
            Some("false" | "no" | "off") => false.into(),
            _ => self.0,
        }
    }

    /// A fraction stays a number, because `1.10` would come back as `1.1`.
    fn text(self) -> Value {
        match self.0 {
            Value::Number(number) if !number.is_f64() => number.to_string().into(),
            other => other,
        }
    }
}

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! read_as {
    ($convert:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            $convert(self).$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = Error;

    read_as!(Self::whole_number => deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    read_as!(Self::whole_number => deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    read_as!(Self::number => deserialize_f32 deserialize_f64);
    read_as!(Self::truth => deserialize_bool);
    read_as!(Self::text => deserialize_char deserialize_str deserialize_string deserialize_identifier);

    serde::forward_to_deserialize_any!(bytes byte_buf unit unit_struct tuple tuple_struct ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Sequence(items) => SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor),
            Value::Mapping(fields) => {
                let fields = fields.into_iter().map(|(key, value)| (Self(key), Self(value)));
                MapDeserializer::new(fields).deserialize_any(visitor)
            }
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_sequence() { self.deserialize_any(visitor) } else { self.0.deserialize_seq(visitor) }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_mapping() { self.deserialize_any(visitor) } else { self.0.deserialize_map(visitor) }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, choices: &[&str], visitor: V) -> Result<V::Value, Error> {
        let choice = |word: &str| {
            let plain = |word: &str| word.trim().to_lowercase().replace('_', "-");
            choices.iter().find(|choice| plain(choice) == plain(word)).map_or(word, |choice| choice).to_owned()
        };
        match self.0 {
            Value::String(word) => visitor.visit_enum(choice(&word).into_deserializer()),
            Value::Tagged(section) => {
                let entry = (choice(section.tag.to_string().trim_start_matches('!')), Self(section.value));
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new([entry].into_iter())))
            }
            _ => Err(Error::custom(format!("write one of `{}`", choices.join("`, `")))),
        }
    }
}
