use std::process::ExitCode;

fn main() -> ExitCode {
    epumgmt::main()
}
