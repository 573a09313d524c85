//! `${service.attribute}` in a plan's texts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::sys::remote::quote;

/// By `service.attribute`.
pub type Values = BTreeMap<String, String>;

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// Replaces each reference for which `value` has something. `${.x}` is `own`'s, and `$${a.b}` is plain `${a.b}`.
/// What has no dot, such as the shell's `${HOME}`, is no reference.
fn replace(text: &str, own: &str, mut value: impl FnMut(String) -> Option<String>) -> String {
    let mut parts = text.split("${");
    let mut done = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let reference = part.split_once('}').and_then(|(inside, rest)| Some((inside.split_once('.')?, rest)));
        match reference.filter(|((service, name), _)| (service.is_empty() || is_name(service)) && is_name(name)) {
            Some(_) if done.ends_with('$') => done += &format!("{{{part}"),
            Some(((service, name), rest)) => {
                let found = value(format!("{}.{name}", if service.is_empty() { own } else { service }));
                done += &found.map_or_else(|| format!("${{{part}"), |found| found + rest);
            }
            None => done += &format!("${{{part}"),
        }
    }
    done
}

pub fn find(text: &str, own: &str) -> Vec<String> {
    let mut found = Vec::new();
    replace(text, own, |reference| {
        found.push(reference);
        None
    });
    found
}

fn look_up<'a>(values: &'a Values, reference: &str) -> Result<&'a String> {
    values.get(reference).with_context(|| format!("${{{reference}}} has no value"))
}

pub fn fill_text(text: &str, own: &str, values: &Values) -> Result<String> {
    find(text, own).iter().try_for_each(|reference| look_up(values, reference).map(drop))?;
    Ok(replace(text, own, |reference| values.get(&reference).cloned()))
}

/// Values become shell variables, so that none can be taken for a command.
pub fn fill_script(script: &str, own: &str, values: &Values) -> Result<String> {
    let (references, mut filled) = (find(script, own), String::new());
    for (number, reference) in references.iter().enumerate() {
        filled += &format!("epumgmt_{number}={}; ", quote(look_up(values, reference)?)?);
    }
    let number = |reference| references.iter().position(|other| *other == reference);
    Ok(filled + &replace(script, own, |reference| Some(format!("${{epumgmt_{}}}", number(reference)?))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_references_are_filled() {
        let values = Values::from([("a.host".into(), "h".into()), ("me.port".into(), "${a.host}".into())]);
        let filled = fill_text("${a.host}:${.port} ${HOME} ${f%.txt} $${a.host} ${", "me", &values).unwrap();
        assert_eq!(filled, "h:${a.host} ${HOME} ${f%.txt} ${a.host} ${");
        assert_eq!(fill_text("${a.port}", "me", &values).unwrap_err().to_string(), "${a.port} has no value");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_value_stays_text_in_a_script(value in "[ -~\n]{0,20}") {
            let script = fill_script(r#"printf %s "${a.b}""#, "", &Values::from([("a.b".into(), value.clone())]));
            let script = script.unwrap();
            let assigned = shlex::split(script.strip_suffix(r#"; printf %s "${epumgmt_0}""#).unwrap());
            prop_assert_eq!(assigned, Some(vec![format!("epumgmt_0={value}")]));
        }
    }
}
