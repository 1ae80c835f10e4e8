//! A scratch folder to run things in, and ways to look at what they wrote.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const BINARY: &str = env!("CARGO_BIN_EXE_despeckle");
pub const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

/// Writes past the test harness's capture, so that a skip is always seen.
pub fn skipped(why: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}

/// A path in the folder of other people's scans and films, which is not part of the repository.
/// Without it the test skips, or fails if `DESPECKLE_REQUIRE_SHARED` is set.
#[track_caller]
pub fn shared(name: &str) -> Option<String> {
    let folder = std::env::var("DESPECKLE_SHARED").unwrap_or_else(|_| format!("{ROOT}/../shared"));
    let path = format!("{folder}/{name}");
    if Path::new(&path).exists() {
        return Some(path);
    }
    let why = format!("{path} is missing; DESPECKLE_SHARED names the folder of real data");
    assert!(std::env::var_os("DESPECKLE_REQUIRE_SHARED").is_none(), "{why}");
    skipped(&why);
    None
}

/// The Python that `scripts/setup --dev` makes.
pub fn python() -> Option<String> {
    let path = Some(format!("{ROOT}/target/venv/bin/python")).filter(|path| Path::new(path).exists());
    path.is_none().then(|| skipped("there is no Python with the references; run scripts/setup --dev"));
    path
}

/// A photograph that comes with scikit-image: `camera` is grey, and `astronaut` in colour.
pub fn photograph(python: &str, name: &str) -> String {
    let code = "import skimage; print(*skimage.__path__)";
    format!("{}/data/{name}.png", text(&succeed(Command::new(python).args(["-B", "-c", code])).stdout))
}

/// Polls until `ready` holds. The limit only turns a hang into a failure.
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let start = Instant::now();
    while !ready() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// Command lines are split at spaces. Arguments that hold any go through [`Scratch::command`].
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Hidden files too.
    pub fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Runs the binary, which must succeed, and returns its standard error.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        text(&succeed(&mut self.command(BINARY, line)).stderr)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_slice(&succeed(self.command(BINARY, line).arg("--json")).stdout).unwrap()
    }

    /// The binary must end with `status` and one error that holds each of `words`, and leave the
    /// folder as it was.
    #[track_caller]
    pub fn refuses(&self, line: &str, status: i32, words: &[&str]) {
        self.refuses_command(&mut self.command(BINARY, line), status, words);
    }

    #[track_caller]
    pub fn refuses_command(&self, command: &mut Command, status: i32, words: &[&str]) {
        let before = self.names();
        let output = command.output().unwrap();
        let stderr = text(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{command:?}: {stderr}");
        let lines: Vec<_> = stderr.lines().filter(|line| !line.ends_with("so the CPU is used")).collect();
        assert!(
            lines.len() == 1 && words.iter().all(|word| lines[0].contains(word)),
            "{command:?}: {stderr}"
        );
        assert_eq!(self.names(), before, "{command:?}");
    }

    /// As [`Scratch::refuses`] with status 1, for a process that may have 2 GB.
    #[track_caller]
    pub fn refuses_under_cap(&self, line: &str, words: &[&str]) {
        self.refuses_command(
            &mut self.command("prlimit", &format!("--as=2000000000 {BINARY} {line}")),
            1,
            words,
        );
    }

    /// Python that runs `code`. It finds `despeckle`, the modules beside the tests, and `references`.
    fn python(&self, python: &str, code: &str) -> Command {
        let built = Path::new(BINARY).parent().unwrap().display();
        let mut command = self.command(python, "-B -c");
        command.arg(code).env("PATH", format!("{built}:{}", std::env::var("PATH").unwrap()));
        command.env("PYTHONPATH", format!("{ROOT}/tests/integration:{ROOT}/tests"));
        command
    }

    /// Runs a function of a Python file beside the tests, which fails by raising.
    #[track_caller]
    pub fn judge(&self, module: &str, function: &str, arguments: &[&str]) {
        let Some(python) = python() else { return };
        let code = format!("import sys, {module}; {module}.{function}(*sys.argv[1:])");
        succeed(self.python(&python, &code).args(arguments));
    }

    #[track_caller]
    pub fn ffmpeg(&self, line: &str) -> Vec<u8> {
        succeed(&mut self.command("ffmpeg", &format!("-v error -y {line}"))).stdout
    }

    /// Makes `frames` frames of a noisy, moving, coloured picture. `rest` ends with the file's name.
    #[track_caller]
    pub fn clip(&self, size: &str, frames: usize, rest: &str) {
        let source =
            format!("testsrc=size=320x240:rate=25,noise=alls=30:allf=t,scale={}", size.replace('x', ":"));
        self.ffmpeg(&format!("-f lavfi -i {source},setsar=1,format=yuv444p,trim=end_frame={frames} {rest}"));
    }

    /// Every frame as FFmpeg displays it, in `format`.
    #[track_caller]
    pub fn pixels(&self, file: &str, format: &str) -> Vec<u8> {
        let pixels = self.ffmpeg(&format!(
            "-i {file} -vf setpts=N/TB -fps_mode passthrough -pix_fmt {format} -f rawvideo -"
        ));
        assert!(!pixels.is_empty(), "{file} has no frames");
        pixels
    }

    /// The values of ffprobe's `entries`, for stream `v` or `a`.
    #[track_caller]
    pub fn probe(&self, file: &str, stream: &str, entries: &str) -> Vec<String> {
        let line =
            format!("-v error -select_streams {stream} -show_entries {entries} -of default=nw=1:nk=1 {file}");
        text(&succeed(&mut self.command("ffprobe", &line)).stdout).lines().map(str::to_owned).collect()
    }

    /// When each frame of stream `v` or `a` is presented, in seconds.
    #[track_caller]
    pub fn times(&self, file: &str, stream: &str) -> Vec<f64> {
        self.probe(file, stream, "frame=best_effort_timestamp_time")
            .iter()
            .map(|time| time.parse().unwrap_or(f64::NAN))
            .collect()
    }
}

/// A test for each Python function, under its name. It gets the [`shared`] path in parentheses.
macro_rules! judged {
    ($module:literal: $($function:ident $(($data:literal))?),+ $(,)?) => {$(
        #[test]
        fn $function() {
            $crate::support::Scratch::new().judge($module, stringify!($function), &[$(
                &match $crate::support::shared($data) {
                    Some(path) => path,
                    None => return,
                }
            )?]);
        }
    )+};
}
pub(crate) use judged;

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run scripts/setup --dev"));
    assert!(output.status.success(), "{command:?}: {}\n{}", text(&output.stdout), text(&output.stderr));
    output
}

pub fn mean_difference(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

/// Runs `code` with numpy as `np`, and `load(name)` for a picture's grey levels.
pub fn evaluate(scratch: &Scratch, python: &str, code: &str) -> Vec<f64> {
    let prelude =
        "import numpy as np; from PIL import Image; load = lambda name: np.asarray(Image.open(name))";
    let output = succeed(&mut scratch.python(python, &format!("{prelude}\n{code}")));
    text(&output.stdout).split_whitespace().map(|number| number.parse().unwrap()).collect()
}
