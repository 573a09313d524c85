//! The keys that bear on scheduling and that the twin does not follow.

use std::collections::BTreeSet;

use super::document::Document;
use super::fields::Fields;
use super::scheduling::{PARAMETERS, PRIORITY_FLAGS, SELECT_PARAMETERS};

/// Each with a value, if any, at which it does nothing.
const OF_CLUSTER: &str = "BurstBufferType CliFilterPlugins CompleteWait DefCPUPerGPU DefMemPerGPU DependencyParameters \
    Epilog EpilogSlurmctld FederationParameters JobDefaults JobSubmitPlugins Licenses MaxJobCount=10000 \
    MCSPlugin NodeFeaturesPlugins PowerPlugin PreemptExemptTime=00:00:00 PreemptMode PreemptParameters PreemptType \
    PriorityParameters PrioritySiteFactorPlugin PriorityUsageResetPeriod Prolog PrologSlurmctld SuspendExcStates \
    TopologyParam TopologyPlugin=topology/tree";
const OF_PARTITION: &str = "AllowGroups=ALL Alternate DefCPUPerGPU DefMemPerGPU ExclusiveTopo ExclusiveUser GraceTime \
    Exclusive=NODE JobDefaults MaxCPUsPerNode MaxCPUsPerSocket OverSubscribe=EXCLUSIVE Shared=EXCLUSIVE PowerDownOnIdle PreemptMode ReqResv \
    RootOnly SelectTypeParameters Topology";
const OF_NODE: &str = "CPUSpecList RestrictedCoresPerGPU SuspendTime Topology TRESWeights";
const OFF: [&str; 7] = ["0", "no", "off", "none", "unlimited", "default", "flat"];

fn in_use(fields: &Fields, keys: &str) -> Vec<String> {
    let is_used = |listed: &str| {
        let (key, harmless) = listed.split_once('=').unwrap_or((listed, ""));
        let value = fields.get(key).filter(|value| value.is(key) && !value.text.eq_ignore_ascii_case(harmless))?;
        let last = value.text.rsplit('/').next().unwrap_or_default().to_lowercase();
        (!OFF.contains(&last.as_str())).then(|| key.to_owned())
    };
    keys.split_whitespace().filter_map(is_used).collect()
}

pub fn note(document: &Document) -> Option<String> {
    let settings = &document.settings;
    let mut names = BTreeSet::from_iter(in_use(settings, OF_CLUSTER));
    for (list, known) in [
        ("SchedulerParameters", PARAMETERS),
        ("PriorityFlags", PRIORITY_FLAGS),
        ("SelectTypeParameters", SELECT_PARAMETERS),
    ] {
        let items = Fields::of_list(settings.get(list));
        let others = items.values().filter(|item| !known.split_whitespace().any(|name| item.is(name)));
        names.extend(others.map(|item| format!("{list}={}", item.key)));
    }
    names.extend(settings.text("SuspendExcNodes").contains(':').then(|| "SuspendExcNodes with counts".into()));
    let of_partitions = document.partitions.iter().flat_map(|entry| in_use(&entry.fields, OF_PARTITION));
    names.extend(of_partitions.map(|key| format!("a partition's {key}")));
    names.extend(
        document.nodes.values().flat_map(|entry| in_use(&entry.fields, OF_NODE)).map(|key| format!("a node's {key}")),
    );
    (!names.is_empty()).then(|| format!("not modelled: {}", Vec::from_iter(names).join(", ")))
}
