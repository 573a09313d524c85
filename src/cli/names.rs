//! Flags whose values are the variants of an enum that knows nothing of clap.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

/// Each variant under its name. Its doc comment is its help, and its other spellings are hidden aliases.
pub fn variants<T: VariantArray + EnumMessage + Into<&'static str> + Copy>() -> impl Iterator<Item = (PossibleValue, T)>
{
    T::VARIANTS.iter().map(|&variant| {
        let name: &str = variant.into();
        let aliases = variant.get_serializations().iter().copied().filter(|spelling| *spelling != name);
        let value = PossibleValue::new(name).aliases(aliases);
        (variant.get_documentation().into_iter().fold(value, PossibleValue::help), variant)
    })
}

pub fn one_of<T: Copy + Send + Sync + 'static>(
    values: impl Iterator<Item = (PossibleValue, T)>,
) -> impl TypedValueParser<Value = T> {
    let values: Vec<_> = values.collect();
    PossibleValuesParser::new(values.iter().map(|(value, _)| value.clone())).map(move |text| {
        values.iter().find(|(value, _)| value.matches(&text, true)).expect("clap admits only these values").1
    })
}

pub fn of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + EnumMessage + Into<&'static str> + Copy + Send + Sync,
{
    one_of(variants())
}
