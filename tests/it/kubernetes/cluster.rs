//! A real control plane with stand-ins for the kubelet and the metrics. Tests that run at one time share it, each in
//! a namespace of its own.

use std::fs;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Value, json};

use crate::sandbox::{BINARY, Ran, Sandbox, provided};
use crate::services::Service;

const QUICK_HPA: &str =
    "--horizontal-pod-autoscaler-sync-period=1s --horizontal-pod-autoscaler-downscale-stabilization=1s";
const KINDS: &str = "deployments,replicasets,pods,hpa,secrets";

/// The fields are dropped in this order, so that a failed test's runs can still be torn down.
pub struct Cluster {
    pub sandbox: Sandbox,
    /// Also the name of its namespace.
    pub queue: String,
    plane: Arc<Service>,
}

impl Cluster {
    pub fn start() -> Self {
        static SHARED: Mutex<Weak<Service>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let plane =
            shared.upgrade().unwrap_or_else(|| Arc::new(Service::start("kube", &[("CONTROLLER_ARGS", QUICK_HPA)])));
        *shared = Arc::downgrade(&plane);
        let queue = format!("test-{}", uuid::Uuid::new_v4());
        plane.bash(&format!("kubectl create namespace {queue}")).exits(0);
        let sandbox = Sandbox::new().with_env("AMQP_URL", provided("EPUMGMT_TEST_AMQP_URL"));
        let reach = ["PATH", "KUBECONFIG", "KUBECACHEDIR", "NO_PROXY"];
        let sandbox = reach.into_iter().fold(sandbox, |sandbox, name| sandbox.with_env(name, plane.variable(name)));
        Self { sandbox, queue, plane }
    }

    pub fn kubectl(&self, line: &str) -> Ran {
        self.plane.bash(&format!("kubectl --namespace {} {line}", self.queue))
    }

    /// As someone other than epumgmt.
    pub fn create(&self, objects: &[Value]) {
        self.write_manifest("theirs.yaml", objects);
        self.kubectl(&format!("create -f '{}'", self.sandbox.path("theirs.yaml").display())).exits(0);
    }

    /// The kinds and names of all that is in the namespace.
    pub fn objects(&self) -> Vec<String> {
        self.kubectl(&format!("get {KINDS} -o name")).exits(0).stdout.lines().map(str::to_owned).collect()
    }

    pub fn pods(&self) -> usize {
        self.objects().iter().filter(|name| name.starts_with("pod/")).count()
    }

    pub fn set_metric(&self, value: u32) {
        self.plane.bash(&format!("echo {value} >{0} && mv {0} metrics/{0}.queue", self.queue)).exits(0);
    }

    pub fn fail_metric(&self) {
        self.plane.bash(&format!("rm metrics/{}.queue", self.queue)).exits(0);
    }

    pub fn write_manifest(&self, file: &str, objects: &[Value]) {
        let documents = objects.iter().map(|object| serde_yaml::to_string(object).unwrap());
        self.sandbox.write(file, Vec::from_iter(documents).join("---\n"));
    }

    /// `pool` has the pool's further keys.
    pub fn plan(&self, mut pool: Value, policy: Value) -> Value {
        for (key, value) in [("type", "kubernetes"), ("context", "local"), ("namespace", &self.queue)] {
            pool[key] = value.into();
        }
        json!({"queue": {"type": "amqp", "name": self.queue}, "pool": pool, "controller": {"policy": policy}})
    }

    /// Its pods run `epumgmt worker` with these further flags.
    pub fn our_deployment(&self, flags: &[&str]) -> Value {
        let command = [&[BINARY, "worker", "--queue", &self.queue], flags].concat();
        deployment(&command, &[("AMQP_URL", &provided("EPUMGMT_TEST_AMQP_URL"))])
    }

    /// A job command that waits until `open_gate`, so that no test depends on how long something takes.
    pub fn gate(&self) -> String {
        format!("until [ -e '{}' ]; do sleep 0.1; done", self.sandbox.path("gate").display())
    }

    pub fn open_gate(&self) {
        self.sandbox.write("gate", "");
    }

    /// What the pods have added to a file of this name in their working folders.
    pub fn pods_file(&self, name: &str) -> String {
        let folders = fs::read_dir(self.plane.dir.join("pods")).unwrap().map(Result::unwrap);
        let own = folders.filter(|folder| folder.file_name().to_string_lossy().starts_with(&self.queue));
        own.filter_map(|folder| fs::read_to_string(folder.path().join(name)).ok()).collect()
    }
}

/// Its pods would go on with the control plane.
impl Drop for Cluster {
    fn drop(&mut self) {
        self.kubectl("delete deployments,hpa,pods --all --grace-period=1 --wait=false");
    }
}

pub fn deployment(command: &[&str], env: &[(&str, &str)]) -> Value {
    let env = Vec::from_iter(env.iter().map(|(name, value)| json!({"name": name, "value": value})));
    let container = json!({"name": "worker", "image": "none", "command": command, "env": env});
    let template = json!({
        "metadata": {"labels": {"app": "worker"}},
        "spec": {"shareProcessNamespace": true, "containers": [container]},
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "worker"},
        "spec": {"selector": {"matchLabels": {"app": "worker"}}, "template": template},
    })
}

/// Wants as many pods as `set_metric` says.
pub fn hpa() -> Value {
    serde_yaml::from_str(&super::hpa(&super::external_metric(1))).unwrap()
}
