//! `despeckle devices`.

use anyhow::Result;
use despeckle_engine::Lanes;
use despeckle_engine::device::cuda;

use super::print;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let names = match cuda::count() {
        Ok(count) => (0..count).map(|ordinal| format!("cuda:{ordinal}")).collect(),
        Err(_) => vec!["cuda".to_owned()],
    };
    let mut devices = Vec::new();
    for name in names.into_iter().chain(["cpu".to_owned()]) {
        let opened = Lanes::open(&name.parse()?);
        let description = opened.as_ref().map_or_else(|why| format!("{name}: {why}"), Lanes::to_string);
        if !args.json {
            print(&description)?;
        }
        devices
            .push(serde_json::json!({ "name": name, "usable": opened.is_ok(), "description": description }));
    }
    super::start_gstreamer()?;
    let grabbers = despeckle_daemon::grabbers();
    if args.json {
        let grabbers = grabbers
            .iter()
            .map(|found| serde_json::json!({ "uri": found.uri, "name": found.name, "mode": found.mode }));
        return print(
            serde_json::json!({ "version": 1, "devices": devices, "grabbers": Vec::from_iter(grabbers) }),
        );
    }
    if grabbers.is_empty() {
        return print("v4l2: no frame grabber was found");
    }
    grabbers
        .iter()
        .try_for_each(|found| print(format_args!("{} ({}; {})", found.uri, found.name, found.mode)))
}
