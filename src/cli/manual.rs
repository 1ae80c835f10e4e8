//! `despeckle manual` and `despeckle completions`, which both come from the commands' own help.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use despeckle_engine::Chain;

use super::Cli;

#[derive(clap::Args)]
pub(super) struct CompletionArgs {
    shell: clap_complete::Shell,
}

pub(super) fn completions(args: &CompletionArgs) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "despeckle", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// One page for all commands.
pub(super) fn page() -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let (whole, mut page) = (Man::new(command.clone()), Vec::new());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    for command in command.get_subcommands() {
        let mut head = Roff::new();
        head.control("SH", [format!("despeckle {}", command.get_name()).to_uppercase().as_str()]);
        head.text([roman(command.get_about().unwrap_or_default().to_string())]).to_writer(&mut page)?;
        let (part, mut body) = (Man::new(command.clone()), Vec::new());
        part.render_synopsis_section(&mut body)?;
        part.render_options_section(&mut body)?;
        page.extend(String::from_utf8(body)?.replace("\n.SH ", "\n.SS ").bytes());
    }
    let mut rest = Roff::new();
    rest.control("SH", ["STAGES"]);
    for line in Chain::help().lines() {
        let indent = 2 * (line.len() - line.trim_start().len());
        rest.control("in", [(7 + indent).to_string().as_str()]).text([roman(line.trim_start())]);
    }
    rest.control("SH", ["EXIT STATUS"])
        .text([roman("0 when done, 1 on failure, 2 on wrong usage, and 130 when interrupted.")]);
    rest.to_writer(&mut page)?;
    Ok(std::io::stdout().write_all(&page)?)
}
