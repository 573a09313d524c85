//! Workers and services on other machines: SSH hosts, and EC2 as moto and the bench play it.

mod bench;
#[cfg(feature = "ec2")]
mod cloud;
mod contract;
#[cfg(feature = "ec2")]
mod ec2;
#[cfg(feature = "ec2")]
mod ec2_faults;
mod hosts;
mod plans;
mod services;
