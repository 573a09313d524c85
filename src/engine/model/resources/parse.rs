//! Reads `name[(role)]:value` items, separated by `;`.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use super::{Item, Ranges, Resources, Scalar, Value, canonical};
use crate::engine::model::cluster::LONGEST_NAME;

impl FromStr for Resources {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut items = Vec::new();
        let mut kinds = BTreeMap::new();
        for text in text.split(';').map(str::trim).filter(|text| !text.is_empty()) {
            let item = parse_item(text).map_err(|cause| format!("bad resource `{text}`: {cause}"))?;
            let (earlier, kind) = (*kinds.entry(item.name.clone()).or_insert(item.value.kind()), item.value.kind());
            if earlier != kind {
                return Err(format!("bad resource `{text}`: it is {kind} here and {earlier} before"));
            }
            items.push(item);
        }
        Ok(Self::of_items(items))
    }
}

fn parse_item(text: &str) -> Result<Item, String> {
    let (head, value) = text.split_once(':').ok_or("write name:value, such as cpus:4")?;
    if value.contains(':') {
        return Err("it has a second `:`; separate resources with `;`".into());
    }
    let (name, role) = match head.split_once('(') {
        Some((name, rest)) => (name.trim(), rest.trim_end().strip_suffix(')').ok_or("the role lacks its `)`")?.trim()),
        None => (head.trim(), "*"),
    };
    if name.is_empty() {
        return Err("the name is missing".into());
    }
    let name = canonical(name);
    if let Some(stray) = name.chars().find(|&c| !c.is_alphanumeric() && !"-_./".contains(c)) {
        return Err(format!("a name cannot hold {stray:?}"));
    }
    let role = if role == "*" { None } else { Some(check_role(role).map(|()| role.into())?) };
    Ok(Item { name, role, value: parse_value(&value.replace(char::is_whitespace, ""))? })
}

pub fn check_role(role: &str) -> Result<(), String> {
    if role.len() > LONGEST_NAME {
        return Err(format!("a role is longer than the limit of {LONGEST_NAME} bytes"));
    }
    if role.split('/').any(|part| part.is_empty() || part.contains(['(', ')', '*', ';', ':'])) {
        return Err(format!("`{role}` is not a role; write a name such as physics or physics/theory"));
    }
    Ok(())
}

fn parse_value(text: &str) -> Result<Value, String> {
    let members = |close: char| match text[1..].strip_suffix(close) {
        Some(list) => Ok(list.split(',').filter(|member| !member.is_empty())),
        None => Err(format!("the value must end with `{close}`")),
    };
    match text.chars().next() {
        None => Err("the value is missing".into()),
        Some('[') => Ok(Value::Ranges(Ranges::new(members(']')?.map(parse_range).collect::<Result<_, _>>()?))),
        Some('{') => {
            let mut set = BTreeSet::new();
            match members('}')?.find(|member| !set.insert((*member).to_owned())) {
                Some(repeated) => Err(format!("`{repeated}` is in the set twice")),
                None => Ok(Value::Set(set)),
            }
        }
        Some(_) => match text.parse() {
            Ok(amount) => Scalar::new(amount).map(Value::Scalar),
            Err(_) => Err(format!("`{text}` is not a plain number, ranges such as [1-9] or a set such as {{a,b}}")),
        },
    }
}

fn parse_range(text: &str) -> Result<(u64, u64), String> {
    match text.split_once('-').and_then(|(low, high)| low.parse().ok().zip(high.parse().ok())) {
        Some((low, high)) if low > high => Err(format!("the range {text} is reversed")),
        Some(range) => Ok(range),
        None => Err(format!("`{text}` is not a range of whole numbers such as 31000-32000")),
    }
}
