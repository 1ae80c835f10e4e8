//! What `process` refuses when its input or its output is a pipe.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Result, bail};
use despeckle_engine::Error;
use despeckle_media::{Destination, Input, pipe};
use despeckle_system::identity;

use super::Args;

pub(super) fn check(args: &Args, is_batch: bool, into_folder: bool) -> Result<()> {
    let (input, output, dash) = (&args.inputs[0], &args.output, Path::new(pipe::DASH));
    let (from_pipe, to_pipe) = (!is_batch && Input::names_pipe(input), Destination::names_pipe(output));
    let to_stdout = pipe::is_stdout(output);
    let is_one_fifo = || input != dash && output != dash && identity(input) == identity(output);
    let refusal = match () {
        () if is_batch && args.inputs.iter().any(|input| input == dash) => "- has to be the only input",
        () if is_batch && to_pipe => "a pipe takes one clip, and several inputs go into a folder",
        () if from_pipe && into_folder => "a pipe has no name to give its output, so -o must name a file",
        () if from_pipe && args.media.volume => "--volume reads DICOM files, and a pipe carries Y4M",
        () if from_pipe && args.crop => "--crop reads its input twice, so it needs a file and not a pipe",
        () if from_pipe && to_pipe && is_one_fifo() => "the input and the output are the same pipe",
        () if to_stdout && args.json => "--json and the video cannot share standard output",
        () if to_stdout && io::stdout().is_terminal() => {
            "standard output is a terminal; pipe it to a program that reads Y4M, or name a file"
        }
        () if pipe::is_stdin(input) && io::stdin().is_terminal() => {
            "standard input is a terminal; pipe Y4M to it, or name a file"
        }
        () => return Ok(()),
    };
    bail!(Error::Setting(refusal.into()))
}
