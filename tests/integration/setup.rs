//! What the tests need from the machine: `scripts/setup`, and the real data.

use crate::support::{Scratch, judged, text};

judged!("setup_script":
    it_names_the_packages_and_asks_once_before_sudo,
    any_answer_but_yes_stops_it,
    it_asks_on_the_terminal_when_its_streams_are_redirected,
    it_does_not_ask_without_a_terminal_or_without_need,
);

#[test]
fn a_test_without_its_data_says_that_it_skips_or_fails_if_the_data_is_required() {
    const TEST: &str = "hip::a_real_hip_matches_its_labels";
    let (scratch, tests) = (Scratch::new(), std::env::current_exe().unwrap());
    let mut command = scratch.command(tests.to_str().unwrap(), &format!("--exact {TEST}"));
    command.env("DESPECKLE_SHARED", scratch.path("")).env_remove("RUST_TEST_NOCAPTURE");

    let skipped = command.env_remove("DESPECKLE_REQUIRE_SHARED").output().unwrap();
    let said = text(&skipped.stderr);
    assert!(skipped.status.success() && said.starts_with(&format!("SKIPPED {TEST}")), "{skipped:?}");

    let failed = command.env("DESPECKLE_REQUIRE_SHARED", "1").output().unwrap();
    let said = text(&failed.stdout);
    assert!(!failed.status.success() && said.contains("hip_ap_adult_normal.jpg is missing"), "{failed:?}");
}
