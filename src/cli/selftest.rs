//! `despeckle selftest`.

use anyhow::{Result, ensure};
use despeckle_selftest as selftest;
use despeckle_system::interrupt;

use super::options::DeviceOption;
use super::print;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    device: DeviceOption,
    /// Leave out the large frames, and the clips on all instruction sets but the best
    #[arg(long)]
    quick: bool,
    /// Run only the checks whose names hold this text
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (mut passed, mut failed) = (0, 0);
    let mut checks = selftest::checks(&args.device.open()?, args.quick)?;
    checks.retain(|check| check.name.contains(&args.only));
    ensure!(
        !checks.is_empty(),
        despeckle_engine::Error::Setting(format!("no check's name holds '{}'", args.only))
    );
    for check in checks {
        interrupt::check()?;
        match (check.run)() {
            Ok(detail) => {
                print(format_args!("ok    {}: {detail}", check.name))?;
                passed += 1;
            }
            Err(error) => {
                print(format_args!("FAIL  {}: {error:#}", check.name))?;
                failed += 1;
            }
        }
    }
    interrupt::check()?;
    print(format_args!("selftest: {passed} passed, {failed} failed"))?;
    ensure!(failed == 0, "the self-test failed");
    Ok(())
}
