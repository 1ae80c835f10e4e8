//! `despeckle selftest`.

use anyhow::{Result, ensure};

use super::options::DeviceOption;
use super::print;
use crate::media::interrupt;
use crate::selftest;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    device: DeviceOption,
    /// Leave out the large frames
    #[arg(long)]
    quick: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (mut passed, mut failed) = (0, 0);
    for check in selftest::checks(&args.device.open()?, args.quick)? {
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
