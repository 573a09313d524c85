//! moto behind the bench, with another run's instance in it that nothing may touch.

use serde_json::{Value, json};

use super::bench::Bench;
use crate::sandbox::{Sandbox, wait_for};
use crate::services::Service;

/// The fields are dropped in this order, so that a failed test's runs can still be torn down.
pub struct Cloud {
    pub sandbox: Sandbox,
    pub bench: Bench,
    _moto: Service,
    subnet: String,
    bystander: String,
}

pub fn texts_of(xml: &str, element: &str) -> Vec<String> {
    let open = format!("<{element}>");
    xml.split(&open).skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
}

impl Cloud {
    pub fn start() -> Self {
        let moto = Service::start("moto", &[("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")]);
        let bench = Bench::start(Some(moto.port));
        let sandbox = (Sandbox::new().with_env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", bench.port)))
            .with_env("AWS_CONFIG_FILE", "/dev/null")
            .with_env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
            .with_env("AWS_REGION", "us-east-1")
            .with_env("NO_PROXY", "127.0.0.1")
            .with_env("EPUMGMT_OWNER", "u1");
        let mut cloud = Self { sandbox, bench, _moto: moto, subnet: String::new(), bystander: String::new() };
        let vpc = cloud.call(json!({"Action": "CreateVpc", "CidrBlock": "127.7.0.0/16"}), "vpcId").remove(0);
        let subnet = json!({"Action": "CreateSubnet", "VpcId": vpc, "CidrBlock": "127.7.0.0/20"});
        cloud.subnet = cloud.call(subnet, "subnetId").remove(0);
        cloud.bystander = cloud.plant("t", "bystander", "u2");
        cloud
    }

    /// Asks moto directly, and returns the texts of these elements of its answer.
    pub fn call(&self, query: Value, element: &str) -> Vec<String> {
        texts_of(self.bench.post("ec2", query).as_str().unwrap(), element)
    }

    /// Adds a run's tags to a query that creates something of this type.
    pub fn tagged(mut query: Value, kind: &str, [run, id, owner]: [&str; 3]) -> Value {
        query["TagSpecification.1.ResourceType"] = json!(kind);
        for (number, (key, value)) in (1..).zip([("run", run), ("run-id", id), ("owner", owner)]) {
            query[format!("TagSpecification.1.Tag.{number}.Key")] = json!(format!("epumgmt:{key}"));
            query[format!("TagSpecification.1.Tag.{number}.Value")] = json!(value);
        }
        query
    }

    /// An instance of a run that has no folder here.
    pub fn plant(&self, run: &str, id: &str, owner: &str) -> String {
        let query = json!({"Action": "RunInstances", "ImageId": "ami-1", "MinCount": "1", "SubnetId": self.subnet});
        self.call(Self::tagged(query, "instance", [run, id, owner]), "instanceId").remove(0)
    }

    pub fn plan(&self, workers: u32) -> Value {
        let pool = json!({
            "type": "ec2", "region": "us-east-1", "image": "ami-1", "instance_type": "t3.small",
            "subnet": self.subnet, "poll": "300ms",
        });
        self.bench.plan(pool, workers)
    }

    pub fn use_plan(&self, plan: &Value) {
        self.sandbox.write("plan.yaml", plan.to_string());
    }

    pub fn set_faults(&self, faults: Value) {
        self.bench.post("faults", faults);
    }

    pub fn state(&self) -> Value {
        self.bench.post("state", json!({}))
    }

    /// Of calls of an action, or of what else the bench counts.
    pub fn count(&self, what: &str) -> u64 {
        self.state()["counts"][what].as_u64().unwrap_or(0)
    }

    pub fn launched(&self) -> u64 {
        self.state()["launched"].as_u64().unwrap()
    }

    fn not_terminated(&self) -> Vec<String> {
        let mut query = json!({"Action": "DescribeInstances", "Filter.1.Name": "instance-state-name"});
        for (number, state) in (1..).zip(["pending", "running", "stopping", "stopped"]) {
            query[format!("Filter.1.Value.{number}")] = json!(state);
        }
        let mut ids = self.call(query, "instanceId");
        ids.sort();
        ids.dedup();
        ids
    }

    /// Beside the bystander.
    pub fn instances(&self) -> Vec<String> {
        self.not_terminated().into_iter().filter(|id| *id != self.bystander).collect()
    }

    #[track_caller]
    pub fn wait_for_instances(&self, count: usize) -> Vec<String> {
        wait_for(&format!("{count} instances"), || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            Some(self.instances()).filter(|ids| ids.len() == count)
        })
    }

    #[track_caller]
    pub fn assert_only_the_bystander_is_left(&self) {
        assert_eq!(self.not_terminated(), std::slice::from_ref(&self.bystander));
    }
}
