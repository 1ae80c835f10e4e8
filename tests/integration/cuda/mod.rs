//! The CUDA host code, on a mock driver.

use std::collections::HashSet;
use std::process::Command;

use itertools::Itertools;

use crate::support::{BINARY, ROOT, Scratch, succeed, text};

/// A build of `fake_cuda.c`.
pub struct Driver(Scratch);

impl Driver {
    pub fn new(macros: &str) -> Self {
        let (folder, source) = (Scratch::new(), format!("{ROOT}/tests/integration/cuda/fake_cuda.c"));
        succeed(folder.command("cc", &format!("-shared -fPIC -Wall -o libcuda.so {macros}")).arg(source));
        Self(folder)
    }

    pub fn under<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("LD_LIBRARY_PATH", self.0.path(""))
    }

    /// As [`Scratch::run`].
    #[track_caller]
    fn run(&self, scratch: &Scratch, line: &str) -> String {
        text(&succeed(self.under(&mut scratch.command(BINARY, line))).stderr)
    }
}

/// On the mock it changes nothing. The odd width makes the copies go row by row.
const PROCESS: &str = "process --chain threshold --region full --overwrite";

fn with_clip() -> Scratch {
    let scratch = Scratch::new();
    scratch.clip("97x64", 20, "-pix_fmt gray in.y4m");
    scratch
}

#[test]
fn a_shortage_of_memory_that_can_be_borne_leaves_the_work_on_the_card() {
    let scratch = with_clip();
    for macros in ["-DREFUSALS=3", "-DPINS=0"] {
        let driver = Driver::new(macros);
        driver.run(&scratch, &format!("{PROCESS} in.y4m -o out.y4m --device cuda"));
        assert!(scratch.pixels("out.y4m", "gray") == scratch.pixels("in.y4m", "gray"), "{macros}");
        driver.run(
            &scratch,
            "process in.y4m -o out.y4m --overwrite --chain kmeans,lines --marks keep --device cuda",
        );
    }
}

#[test]
fn auto_starts_a_file_again_on_the_cpu_and_a_named_card_fails() {
    let scratch = with_clip();
    scratch.run(&format!("{PROCESS} in.y4m -o cpu.y4m --device cpu"));
    for (macros, cause) in [("-DREFUSALS=9999", "out of memory"), ("-DWAITS=12", "a mock failure")] {
        let (driver, line) = (Driver::new(macros), format!("{PROCESS} in.y4m -o out.y4m"));
        let mut named = scratch.command(BINARY, &format!("{line} --device cuda"));
        scratch.refuses_command(driver.under(&mut named), 1, &["in.y4m: cuda:0 (mock) failed", cause]);
        let said = driver.run(&scratch, &line);
        assert!(said.contains(&format!("{cause}, so the CPU is used")), "{said}");
        assert!(scratch.read("out.y4m") == scratch.read("cpu.y4m"), "{macros}");
        assert_eq!(scratch.names(), ["cpu.y4m", "in.y4m", "out.y4m"]);
        std::fs::remove_file(scratch.path("out.y4m")).unwrap();
    }
}

#[test]
fn an_archive_goes_back_to_the_card_after_a_file_that_failed_on_it() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("in")).unwrap();
    for name in ["a", "b"] {
        scratch.clip("97x64", 1, &format!("-pix_fmt gray in/{name}.png"));
    }
    scratch.run(&format!("{PROCESS} in/a.png -o cpu.png --device cpu"));
    Driver::new("-DREFUSALS=4").run(&scratch, &format!("{PROCESS} in -o out --jobs 1"));
    let [a, b, cpu, input] =
        ["out/a.png", "out/b.png", "cpu.png", "in/b.png"].map(|name| scratch.pixels(name, "gray"));
    assert!(a == cpu && b == input && a != b);
}

/// The commands that use a device without the engine, and their outputs.
const VOLUMES: [(&str, &str); 3] = [
    ("phantom --volume-ml 100 --voxel-um 400", "phantom.nii"),
    ("grow phantom.nii --seed 1,1,1 --range 0..255", "grown.nii"),
    ("surface phantom.nii --level 0.5", "surface.stl"),
];

#[test]
fn the_other_commands_start_again_on_the_cpu_too() {
    let (scratch, driver) = (Scratch::new(), Driver::new("-DWAITS=0"));
    for (command, output) in VOLUMES {
        scratch.run(&format!("{command} -o cpu-{output} --device cpu"));
        let said = driver.run(&scratch, &format!("{command} -o {output}"));
        assert!(said.contains("a mock failure, so the CPU is used"), "{said}");
        assert!(scratch.read(output) == scratch.read(&format!("cpu-{output}")), "{command}");
    }
}

#[test]
fn auto_takes_the_cards_of_the_best_model() {
    let (scratch, driver) = (with_clip(), Driver::new(r#"-DCARDS={"small",40},{"big",80},{"big",80}"#));
    let mut command = scratch.command(BINARY, &format!("{PROCESS} in.y4m -o out.y4m --json"));
    let output = succeed(driver.under(&mut command));
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(summary["device"], "cuda:1 (big), cuda:2 (big)");
    assert!(
        text(&output.stderr).lines().any(|line| line.ends_with("leaves out cuda:0 (small)")),
        "{output:?}"
    );
}

#[test]
fn a_kernel_that_takes_another_size_is_not_launched() {
    let (scratch, driver) = (with_clip(), Driver::new(""));
    succeed(scratch.command("cp", "").args([BINARY, "altered"]));
    succeed(&mut scratch.command("sed", r"-i s/\(threshold_param_0\[\)[1-9]/\10/ altered"));
    let line = format!("{PROCESS} in.y4m -o out.y4m --device cuda");
    let mut command = scratch.command(scratch.path("altered").to_str().unwrap(), &line);
    scratch.refuses_command(driver.under(&mut command), 1, &["the kernel threshold takes", "bytes, but"]);
}

/// A launch checks its argument's size. Some kernels are launched only on the results of others, so one
/// stands for all in its file that take a struct of the same size.
#[test]
fn each_struct_that_a_kernel_takes_has_its_size_in_rust() {
    let (scratch, driver) = (with_clip(), Driver::new(""));
    scratch.write("launches", "");
    // Each check fails at its first wrong pixel, so the commands after it reach further.
    let selftest =
        driver.under(&mut scratch.command(BINARY, "selftest --quick --device cuda")).output().unwrap();
    let checks = text(&selftest.stdout);
    assert!(checks.contains("selftest: ") && !checks.contains("bytes, but"), "{selftest:?}");
    let stages = scratch.json("stages");
    let names = stages["stages"].as_array().unwrap().iter().map(|stage| stage["name"].as_str().unwrap());
    let chain =
        names.chain(["tv:grain=auto:texture=0.3:temporal=0.8", "tv:sigma=1:grain=2:approximate=1"]).join(",");
    driver.run(&scratch, &format!("process in.y4m -o out.y4m --chain {chain} --region full --device cuda"));
    for (command, output) in VOLUMES {
        scratch.run(&format!("{command} -o {output} --device cpu"));
        driver.run(&scratch, &format!("{command} -o mock-{output} --device cuda"));
    }

    let launches = text(&scratch.read("launches"));
    let launched: HashSet<_> = launches.lines().collect();
    let mut missed = Vec::new();
    for file in std::fs::read_dir(format!("{ROOT}/kernels/ptx")).unwrap() {
        // The kernels in the folder `many` are checked against these.
        let Some(path) = Some(file.unwrap().path()).filter(|path| path.is_file()) else { continue };
        let ptx = std::fs::read_to_string(path).unwrap();
        let kernels = ptx.split(".entry ").skip(1).map(|entry| {
            let (name, rest) = entry.split_once('(').unwrap();
            (rest.split(['[', ']']).nth(1).unwrap(), name.to_owned())
        });
        let alike = kernels.into_group_map().into_values();
        missed.extend(alike.filter(|names| !names.iter().any(|name| launched.contains(&**name))));
    }
    assert!(missed.is_empty(), "never launched: {missed:?}");
}
