//! The flags of `despeckle serve`, which stand for keys of the file.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use toml::Spanned;
use toml_edit::{Array, DocumentMut, InlineTable, Table, Value};

use super::{SinkConfig, VERSION, file};
use crate::secrets::{redact, register_secrets};

/// The environment is a better place for a secret than a command line, which others can read.
pub(crate) const SECRET_VARIABLE: &str = "DESPECKLE_SECRET";

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    stream: StreamFlags,
    /// The console's address. Any but loopback needs a secret in DESPECKLE_SECRET [default: 127.0.0.1:8640]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<String>,
    /// auto (the best GPUs, else the CPU), cpu, cuda, or lanes such as cuda:0,cuda:1 [default: auto]
    #[arg(long)]
    device: Option<String>,
    /// How many threads filter on the CPU [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Where the relative paths of recordings start [default: the folder of --config]
    #[arg(long, value_name = "FOLDER")]
    pub(super) recording_dir: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(id = "stream")]
struct StreamFlags {
    /// v4l2:///dev/video0, rtsp://, srt://, udp://, igtl://HOST:PORT, a file, sim:// or gst:PIPELINE [default: sim://]
    #[arg(long, value_name = "URI")]
    source: Option<String>,
    /// rtsp://ADDRESS:PORT/NAME, srt://, udp://, igtl://ADDRESS:PORT, display, null, a file or gst:PIPELINE
    #[arg(long, value_name = "URI", num_args = 1..)]
    sink: Vec<String>,
    /// The rate of the output [default: the source's]
    #[arg(long)]
    fps: Option<String>,
    /// Stages in order; see `despeckle stages`
    #[arg(long)]
    chain: Option<String>,
    /// A named chain; see `despeckle stages` [default: standard]
    #[arg(long)]
    preset: Option<String>,
    /// Where to filter: auto (the scan area), full, X,Y,W,H, or the path of a mask image [default: auto]
    #[arg(long)]
    region: Option<String>,
    /// What happens to text, calipers and colour Doppler inside the region: keep or filter
    /// [default: keep, or with --region full or --preset video, filter]
    #[arg(long)]
    marks: Option<String>,
    /// Draw the outline of the pixels that are filtered
    #[arg(long)]
    draw_region: bool,
    /// Make all that is outside the region black, and all of a frame in which auto finds no scan. This
    /// does not de-identify a picture
    #[arg(long)]
    blank_outside: bool,
    /// Under overload, lower the iterations toward this before dropping frames
    #[arg(long, value_name = "N")]
    min_iterations: Option<u32>,
    /// The stream's name [default: main]
    #[arg(long)]
    name: Option<String>,
    /// Let sinks without a secret send pictures beyond this machine
    #[arg(long)]
    allow_insecure: bool,
    /// Pass on to an OpenIGTLink source what clients on other machines send
    #[arg(long)]
    allow_commands: bool,
    /// When recordings start: auto (with the signal), or manual (from the console) [default: auto]
    #[arg(long, value_name = "WHEN")]
    start: Option<String>,
}

fn placed<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}

impl Flags {
    pub(super) fn apply(&self, file: &mut file::File, with_stream: bool) {
        let secret = std::env::var(SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty());
        for (key, flag) in
            [(&mut file.listen, &self.listen), (&mut file.device, &self.device), (&mut file.secret, &secret)]
        {
            *key = flag.clone().map(placed).or(key.take());
        }
        file.threads = self.threads.or(file.threads);
        file.stream.extend(with_stream.then(|| self.stream.to_table()));
    }

    /// The file that stands for them, without its passwords.
    pub(super) fn to_toml(&self) -> String {
        let table = |entries: Vec<(&str, Option<Value>)>| {
            Table::from_iter(entries.into_iter().filter_map(|(key, value)| Some((key, value?))))
        };
        let text = |text: &Option<String>| {
            text.as_deref().inspect(|text| register_secrets(text)).map(|text| Value::from(redact(text)))
        };
        let flag = |is_set: bool| is_set.then(|| Value::from(true));
        let (flags, raw) = (&self.stream, self.stream.to_table());
        let sink = |sink: &Spanned<file::SinkEntry>| {
            let sink = &sink.get_ref().0;
            let keys: InlineTable = table(vec![
                ("uri", text(&Some(sink.uri.clone()))),
                ("allow_insecure", flag(sink.allow_insecure)),
                ("allow_commands", flag(sink.allow_commands)),
                ("start", text(&sink.start)),
            ])
            .into_inline_table();
            keys.get("uri").filter(|_| keys.len() == 1).cloned().unwrap_or_else(|| keys.into())
        };
        let stream = table(vec![
            ("name", Some(raw.name.get_ref().into())),
            ("source", text(&Some(raw.source.get_ref().clone()))),
            ("fps", text(&flags.fps)),
            ("chain", text(&flags.chain)),
            ("preset", text(&flags.preset)),
            ("region", text(&flags.region)),
            ("marks", text(&flags.marks)),
            ("draw_region", flag(flags.draw_region)),
            ("blank_outside", flag(flags.blank_outside)),
            ("min_iterations", flags.min_iterations.map(|least| i64::from(least).into())),
            ("sinks", Some(Array::from_iter(raw.sinks.iter().map(sink)).into())),
        ]);
        let mut document = DocumentMut::from(table(vec![
            ("version", Some(i64::from(VERSION).into())),
            ("listen", text(&self.listen)),
            ("device", text(&self.device)),
            ("threads", self.threads.map(|threads| (threads.get() as i64).into())),
        ]));
        document["stream"] = toml_edit::ArrayOfTables::from_iter([stream]).into();
        format!(
            "# Run it with: despeckle serve --config despeckle.toml\n\
             # Relative paths start from this file's folder. Put back any password that shows as ***.\n{document}"
        )
    }
}

impl StreamFlags {
    fn to_table(&self) -> file::Stream {
        let sink = |uri: &String| file::Sink {
            uri: uri.clone(),
            allow_insecure: self.allow_insecure,
            allow_commands: self.allow_commands && uri.starts_with("igtl://"),
            start: self.start.clone().filter(|_| SinkConfig::recording_path(uri).is_some()),
            ..Default::default()
        };
        file::Stream {
            name: placed(self.name.clone().unwrap_or_else(|| "main".into())),
            source: placed(self.source.clone().unwrap_or_else(|| "sim://".into())),
            chain: self.chain.clone().map(placed),
            preset: self.preset.clone().map(placed),
            region: self.region.clone().map(placed),
            marks: self.marks.clone().map(placed),
            draw_region: self.draw_region,
            blank_outside: self.blank_outside,
            bypass: false,
            fps: self.fps.clone().map(file::Rate).map(placed),
            min_iterations: self.min_iterations.map(placed),
            timeout: None,
            sinks: self.sink.iter().map(sink).map(file::SinkEntry).map(placed).collect(),
        }
    }
}
