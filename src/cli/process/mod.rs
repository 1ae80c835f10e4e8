//! `despeckle process`.

mod batch;
mod batch_results;
mod batch_review;
mod copy;
mod crashes;
mod item;
mod item_work;
mod job;
mod listing;
mod mask;
mod media_options;
mod naming;
mod outcome;
mod permit;
mod pipeline;
mod pipes;
mod recorded_settings;
mod records;
mod review;
mod selection;
mod shard;
mod side_folders;
mod startup;
mod summary;

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use despeckle_engine::{Error, Marks, Settings};
use despeckle_media::{Compression, Destination, Input};
use despeckle_system::OverwriteGuard;
use despeckle_system::pattern::has_extension;

use self::job::{Outputs, Worker};
use self::media_options::MediaOptions;
use self::review::PagePlace;
use self::selection::Selection;
use self::shard::Shard;
use super::options::{ChainOptions, DeviceOption, SplitOption};

#[derive(clap::Args)]
// `bench` shares the option, and has another default.
#[command(mut_arg("preset", |preset| preset.help("A named chain; see `despeckle stages` [default: standard]")))]
pub(super) struct Args {
    /// Clips, stills, DICOM files, sweeps, volumes, folders, or numbered stills such as in/%03d.png.
    /// - is Y4M on standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The extension picks the format: mp4, mov, webm, mkv or avi (lossless), y4m, png, jpg, tif, dcm, mha,
    /// mhd, nrrd, nii or nii.gz. Stills can be numbered, as in out/%03d.png. Several inputs go into a folder.
    /// - is Y4M on standard output
    #[arg(short, long)]
    output: PathBuf,
    #[command(flatten)]
    chain: ChainOptions,
    #[command(flatten)]
    device: DeviceOption,
    #[command(flatten)]
    split: SplitOption,
    /// Where to filter: auto (the scan area), full, X,Y,W,H, or the path of a mask image
    #[arg(long, default_value = "auto")]
    region: String,
    /// What happens to text, calipers and colour Doppler inside the region: keep or filter
    /// [default: keep, or with --region full or --preset video, filter]
    #[arg(long)]
    marks: Option<Marks>,
    /// Draw the outline of the pixels that are filtered
    #[arg(long)]
    draw_region: bool,
    /// Make all that is outside the region black, and all of a frame in which auto finds no scan. This
    /// does not de-identify a picture
    #[arg(long)]
    blank_outside: bool,
    /// Cut the output to the scan area's bounding box: one box for a whole clip
    #[arg(long)]
    crop: bool,
    /// Write the scan area as 0 and 255: a still, numbered stills or a clip. One still for a clip has
    /// every pixel that is in any frame's area. For a batch, it is a folder
    #[arg(long, value_name = "PATH")]
    mask_out: Option<PathBuf>,
    /// Write the input and the result side by side
    #[arg(long)]
    compare: bool,
    /// Write what the stages find, as a line of JSON for each frame. For a batch, it is one
    /// FILE.jsonl, or a folder with a file for each input
    #[arg(long, value_name = "PATH")]
    results: Option<PathBuf>,
    /// Write a page that compares the input with the result, and opens in any browser
    #[arg(long, value_name = "FILE.html")]
    review: Option<PathBuf>,
    /// Let kmeans and features take all slices as one, and filter all of each
    #[arg(long, conflicts_with_all = ["draw_region", "blank_outside", "marks", "crop"])]
    whole_volume: bool,
    /// Filter each frame as if it were alone, for pictures that have nothing to do with each other
    #[arg(long, conflicts_with = "whole_volume")]
    independent: bool,
    #[command(flatten)]
    selection: Selection,
    /// Make each clip a folder of numbered stills
    #[arg(long, conflicts_with = "volume")]
    frames: bool,
    /// The format of the files that go into a folder [default: each input's own, or else mp4 or mkv]
    #[arg(long, value_name = "EXTENSION")]
    format: Option<String>,
    /// Do only share I of N of the files. I may count from 0 or from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// How many files to work on at once [default: half the cores, from 2 to 8]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    /// Replace an output that exists
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    media: MediaOptions,
    /// Print each file's summary as a line of JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let settings = Settings::new(args.chain.chain()?.unwrap_or_default(), args.region.parse()?)
        .with_marks(args.marks)
        .with_draw_region(args.draw_region)
        .with_blank_outside(args.blank_outside)
        .with_split_strips(args.split.is_strips())
        .resolved();
    args.device.choice()?;
    let is_batch = args.is_batch();
    let into_folder =
        is_batch || args.output.is_dir() || args.output.as_os_str().as_encoded_bytes().ends_with(b"/");
    pipes::check(args, is_batch, into_folder)?;
    args.check(is_batch, into_folder)?;
    super::start_gstreamer()?;
    if is_batch {
        return batch::run(args, &settings);
    }

    let input = Input::find_or_pipe(&args.inputs[0])?;
    let guard = args.guard(input.sources().into_iter().chain([input.path.clone()]));
    let destination = if into_folder {
        let item = &listing::list(args, &[])?[0];
        item.destination(&item.output_name(args), args, &guard)?
    } else {
        Destination::new_or_pipe(&args.output, &guard)?
    };
    let destination = args.media.only_destination(destination)?;
    ensure!(
        args.mask_out.as_deref().is_none_or(|mask| !is_same_place(mask, destination.path())),
        Error::Setting("--mask-out and the output are the same file".into())
    );
    let outputs = Outputs {
        destination,
        mask: args.mask_out.as_deref().map(|path| Destination::new(path, &guard)).transpose()?,
        results: args.results.as_deref(),
        review: args.review.as_deref().map(|page| PagePlace { page, index: None }),
        guard: &guard,
    };
    let (stagings, summary) = Worker::new(args, &settings, None).process(&input, outputs)?;
    stagings.into_iter().try_for_each(|staging| staging.commit())?;
    summary.announce(args.json)
}

fn is_same_place(a: &Path, b: &Path) -> bool {
    let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    place(a) == place(b)
}

impl Args {
    fn is_batch(&self) -> bool {
        self.inputs.len() > 1 || self.frames || self.is_archive()
    }

    /// Whether the run keeps records, so that the next can go on where it stopped.
    fn is_archive(&self) -> bool {
        self.shard.is_some() || !self.media.volume && self.inputs.iter().any(|input| input.is_dir())
    }

    fn check(&self, is_batch: bool, into_folder: bool) -> Result<()> {
        const STILLS: [&str; 5] = ["png", "jpg", "jpeg", "tif", "tiff"];
        let require = |holds: bool, rule: String| {
            ensure!(holds, Error::Setting(rule));
            Ok(())
        };
        require(
            !into_folder
                || self.output.is_dir()
                || !(Destination::knows(&self.output) || self.output.exists()),
            format!("several inputs go into a folder, not into {}", self.output.display()),
        )?;
        require(
            self.results.as_deref().is_none_or(|results| {
                !Destination::knows(results) && Some(results) != self.review.as_deref()
            }),
            "--results takes a name such as results.jsonl".into(),
        )?;
        if let Some(mask) = &self.mask_out {
            let is_file = Destination::knows(mask) && !mask.is_dir();
            require(
                is_batch || is_file && !has_extension(mask, &["dcm"]),
                "--mask-out takes a name such as mask.png or mask.mkv".into(),
            )?;
            require(
                !is_batch || !is_file && !is_same_place(mask, &self.output),
                "for a batch, --mask-out takes a folder of its own, such as masks".into(),
            )?;
        }
        require(
            !self.selection.is_given() || self.is_archive(),
            "--include, --exclude and --copy-rest choose among the files of a folder, and no input is one"
                .into(),
        )?;
        let coding =
            |input: &PathBuf| input.to_str().filter(|_| !input.exists())?.parse::<Compression>().ok();
        if let Some(coding) = self.inputs.iter().find_map(coding) {
            require(false, format!("a coding follows an equals sign, as in --compress={}", coding.name()))?;
        }
        let is_still = |format: &String| has_extension(&Path::new("a").with_extension(format), &STILLS);
        require(
            !self.frames || self.format.as_ref().is_none_or(is_still),
            format!("--frames writes stills, so --format is one of {}", STILLS.join(", ")),
        )?;
        require(
            self.review.as_deref().is_none_or(|page| has_extension(page, &["html", "htm"])),
            "--review takes a name such as review.html".into(),
        )?;
        require(
            into_folder || self.format.is_none(),
            "--format is for outputs that go into a folder".into(),
        )?;
        require(
            !(self.media.volume && into_folder),
            "--volume takes one folder, and writes one file".into(),
        )?;
        require(
            !self.whole_volume || ["auto", "full"].contains(&self.region.as_str()),
            "--whole-volume takes no rectangle or mask".into(),
        )?;
        self.format.as_deref().map_or(Ok(()), Destination::check_extension)
    }

    /// The settings that decide what an output holds. The device is none of them, since a task may
    /// be requeued on another kind of machine.
    fn settings_text(&self, settings: &Settings) -> String {
        let flags = [
            (self.draw_region, "draw-region"),
            (self.blank_outside, "blank-outside"),
            (self.crop, "crop"),
            (self.compare, "compare"),
            (self.media.no_audio, "no-audio"),
            (self.whole_volume, "whole-volume"),
            (self.independent, "independent"),
        ];
        let mut words = vec![format!("chain={}", settings.chain), format!("region={}", settings.region)];
        let usual = settings.clone().with_marks(None).marks_in_force();
        words.extend(self.marks.filter(|&marks| marks != usual).map(|marks| format!("marks={marks}")));
        words.extend(self.media.recorded_values());
        words.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned()));
        words.join(" ")
    }

    /// Protects `inputs`, and the mask if there is one.
    fn guard(&self, inputs: impl IntoIterator<Item = PathBuf>) -> OverwriteGuard {
        OverwriteGuard::new(self.overwrite, inputs.into_iter().chain([Path::new(&self.region).to_owned()]))
    }
}
