//! `despeckle stages`.

use anyhow::Result;
use despeckle_engine::Chain;
use despeckle_engine::chain::catalogue::{as_json, as_markdown};

use super::print;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print the table of docs/stages.md
    #[arg(long, hide = true)]
    markdown: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    match args {
        Args { json: true, .. } => print(as_json()),
        Args { markdown: true, .. } => print(as_markdown()),
        _ => print(Chain::help()),
    }
}
