//! What version 0.1.0 wrote still opens, and a program for its library still runs. The files are in
//! `tests/released`. `archives` tests the archives among them, and `daemon::config` the settings.

use std::cell::RefCell;

use crate::support::{RELEASED, Scratch, succeed};

thread_local!(static PRINTED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

/// Replaces `println!` in the program, to collect its lines. Its `main` is private and cannot be edited,
/// so its only call with one argument also defines `Program::run`, where `main` is in scope.
macro_rules! println {
    ($format:literal, $argument:expr) => {{
        impl super::Program {
            pub fn run() -> Result<(), impl std::fmt::Debug> {
                main()
            }
        }
        println!($format, $argument,)
    }};
    ($($arguments:tt)*) => {
        super::PRINTED.with_borrow_mut(|lines| lines.push(format!($($arguments)*)))
    };
}

struct Program;

#[rustfmt::skip]
#[allow(clippy::all, deprecated, non_local_definitions)]
#[path = "../released/from_memory.rs"]
mod from_memory;

#[test]
fn the_program_runs_and_smooths_every_frame() {
    Program::run().unwrap();
    let lines = PRINTED.take();
    let numbers =
        |line: &str| Vec::from_iter(line.split([' ', '(', ')']).filter_map(|word| word.parse::<f64>().ok()));
    let [.., before, after] = numbers(&lines[0])[..] else { panic!("{lines:#?}") };
    assert!(lines.len() == 9 && before > 20.0 && after < 0.6 * before, "{lines:#?}");
    for line in &lines[1..] {
        let [sigma, roughness] = numbers(line)[..] else { panic!("{line}") };
        assert!((1.0..3.0).contains(&sigma) && roughness < 0.6 * before, "{line}");
    }
}

#[test]
fn the_octree_gives_the_labels_that_it_holds() {
    Scratch::new().judge(
        "phantom",
        "an_octree_is_read_as_documented",
        &[&format!("{RELEASED}/small.octree")],
    );
}

#[test]
fn the_files_are_unchanged() {
    succeed(Scratch::new().command("sha256sum", "--check --strict SHA256SUMS").current_dir(RELEASED));
}
