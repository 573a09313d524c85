//! Reads a value as the type that is wanted, where YAML took it for another: `"4"` as a number, `1001` as a name and
//! `KILL` as the choice `kill`.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, Expected, IntoDeserializer, Unexpected, Visitor};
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

    fn items(self, wanted: &dyn Expected) -> Result<Vec<Self>, Error> {
        match self.0 {
            Value::Null => Ok(Vec::new()),
            Value::Sequence(items) => Ok(items.into_iter().map(Self).collect()),
            Value::Tagged(section) => Self(section.value).items(wanted),
            _ => Err(self.is_not(wanted)),
        }
    }

    fn fields(self, wanted: &dyn Expected) -> Result<Vec<(Self, Self)>, Error> {
        match self.0 {
            Value::Null => Ok(Vec::new()),
            Value::Mapping(fields) => Ok(fields.into_iter().map(|(key, value)| (Self(key), Self(value))).collect()),
            Value::Tagged(section) => Self(section.value).fields(wanted),
            _ => Err(self.is_not(wanted)),
        }
    }

    fn is_not(&self, wanted: &dyn Expected) -> Error {
        let found = match &self.0 {
            Value::Null => Unexpected::Unit,
            Value::Bool(truth) => Unexpected::Bool(*truth),
            Value::Number(number) => {
                let whole = number.as_u64().map(Unexpected::Unsigned).or(number.as_i64().map(Unexpected::Signed));
                whole.unwrap_or(Unexpected::Float(number.as_f64().unwrap_or(f64::NAN)))
            }
            Value::String(text) => Unexpected::Str(text),
            Value::Sequence(_) => Unexpected::Seq,
            Value::Mapping(_) => Unexpected::Map,
            Value::Tagged(_) => Unexpected::Enum,
        };
        Error::invalid_type(found, wanted)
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

    // A visitor is never handed to `Value` for a list or a mapping, as it would then be compiled for both kinds.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(truth),
            Value::Number(number) => number.deserialize_any(visitor),
            Value::String(text) => visitor.visit_string(text),
            Value::Sequence(_) => self.deserialize_seq(visitor),
            Value::Mapping(_) => self.deserialize_map(visitor),
            Value::Tagged(section) => visitor.visit_enum(*section),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        SeqDeserializer::new(self.items(&visitor)?.into_iter()).deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut fields = MapDeserializer::new(self.fields(&visitor)?.into_iter());
        let value = visitor.visit_map(&mut fields)?;
        fields.end().map(|()| value)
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
        match self.0 {
            Value::String(word) => visitor.visit_enum(choice(&word, choices).into_deserializer()),
            Value::Tagged(section) => {
                let entry = (choice(section.tag.to_string().trim_start_matches('!'), choices), Self(section.value));
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new([entry].into_iter())))
            }
            _ => Err(Error::custom(format!("write one of `{}`", choices.join("`, `")))),
        }
    }
}

fn choice(word: &str, choices: &[&str]) -> String {
    let plain = |word: &str| word.trim().to_lowercase().replace('_', "-");
    choices.iter().find(|choice| plain(choice) == plain(word)).map_or(word, |choice| choice).to_owned()
}
