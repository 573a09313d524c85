//! Stands in for api.rs in a build without the feature `ec2`.

use anyhow::Result;

use super::failure::Failure;
use super::launch_intents::Intent;
use super::model::{Resource, Tags};
use crate::plan::pool::ec2::Ec2Plan;
use crate::sys::exit::Exit;

pub enum Api {}

impl Api {
    pub async fn connect(_region: &str, _profile: Option<&str>) -> Result<Self> {
        Err(Exit::Environment.because("this epumgmt was built without EC2; build it with the default feature `ec2`"))
    }

    pub async fn run_instances(&self, _: &Ec2Plan, _: &Intent, _: &Tags, _: &str) -> Result<Vec<String>, Failure> {
        match *self {}
    }

    pub async fn instances(&self, _key: &str, _value: Option<&str>) -> Result<Vec<Resource>, Failure> {
        match *self {}
    }

    pub async fn volumes(&self, _key: &str, _value: Option<&str>) -> Result<Vec<Resource>, Failure> {
        match *self {}
    }

    pub async fn terminate(&self, _ids: &[String]) -> Result<(), Failure> {
        match *self {}
    }

    pub async fn delete_volume(&self, _id: &str) -> Result<(), Failure> {
        match *self {}
    }

    pub async fn accounts(&self) -> Result<Vec<String>, Failure> {
        match *self {}
    }
}
