//! What a later run does to a batch's review, its masks and its results.

use serde_json::Value;

use crate::archives::{count, run};
use crate::support::{Scratch, text};

fn folders() -> Scratch {
    let scratch = Scratch::new();
    for (seed, name) in ["one/a", "one/b", "two/a", "two/c"].into_iter().enumerate() {
        scratch.run(&format!("simulate --size 32x24 --frames 2 --seed {seed} -o {name}.y4m"));
    }
    scratch
}

fn entries(scratch: &Scratch, index: &str) -> Vec<Value> {
    text(&scratch.read(index))
        .lines()
        .filter(|line| line.starts_with("{\"name\""))
        .map(|line| line.parse().unwrap())
        .collect()
}

/// Each entry's name and state, and a star if it says why.
fn listed(scratch: &Scratch, index: &str) -> String {
    let describe = |entry: Value| {
        let star = if entry["why"].is_string() { "*" } else { "" };
        format!("{}:{}{star}", entry["name"].as_str().unwrap(), entry["state"].as_str().unwrap())
    };
    let mut entries = Vec::from_iter(entries(scratch, index).into_iter().map(describe));
    entries.sort();
    entries.join(" ")
}

#[test]
fn the_index_outlives_a_refusal_and_gains_a_second_folder() {
    let scratch = folders();
    assert_eq!(run(&scratch, "one -o out --review index.html").0, 0);
    let good = scratch.read("index.html");
    assert_eq!(count(&run(&scratch, "one -o out --review index.html --preset smooth").1, "failed"), 2);
    assert!(scratch.read("index.html") == good);
    assert_eq!(run(&scratch, "one -o out --review index.html --exclude a.*").0, 0);
    assert!(scratch.read("index.html") == good);

    assert_eq!(run(&scratch, "two -o out --review index.html").0, 1);
    assert_eq!(listed(&scratch, "index.html"), "a.y4m:failed* a.y4m:reviewed b.y4m:reviewed c.y4m:reviewed");
    scratch.write("two/c.y4m", "YUV4MPEG2 W");
    assert_eq!(run(&scratch, "two -o out --review index.html --overwrite").0, 1);
    assert_eq!(listed(&scratch, "index.html"), "a.y4m:reviewed b.y4m:reviewed c.y4m:reviewed*");
}

#[test]
fn pages_keep_up_with_their_outputs() {
    let scratch = folders();
    let sidecars = "--mask-out masks --results found";
    scratch.run(&format!("process one -o out --review look/index.html {sidecars}"));
    let before = entries(&scratch, "look/index.html");
    let other = "one -o out --chain threshold:level=99";
    assert_eq!(count(&run(&scratch, &format!("{other} --overwrite")).1, "done"), 2);
    assert!(text(&scratch.read("look/index-pages/a.y4m.html")).contains("threshold:level=99"));
    let after = entries(&scratch, "look/index.html");
    assert!(after.len() == 2 && after[0]["summary"]["thumbnail"] != before[0]["summary"]["thumbnail"]);
    assert_eq!(count(&run(&scratch, &format!("{other} --review look/index.html")).1, "up-to-date"), 2);

    // The masks and results are of the first run, so they are made again.
    for status in ["done", "up-to-date"] {
        assert_eq!(count(&run(&scratch, &format!("{other} {sidecars}")).1, status), 2);
    }
    // The first release left pages that no record knows.
    std::fs::write(scratch.path("look/index-pages/a.y4m.html"), scratch.read("look/index-pages/b.y4m.html"))
        .unwrap();
    scratch.write("look/index-pages/b.y4m.html", "Someone's notes");
    let (_, said) = run(&scratch, &format!("{other} --review look/index.html"));
    assert_eq!([&said["one/a.y4m"]["status"], &said["one/b.y4m"]["status"]], ["done", "failed"]);
    assert_eq!(scratch.read("look/index-pages/b.y4m.html"), b"Someone's notes");
}

#[test]
fn a_review_may_lie_in_its_input() {
    let scratch = folders();
    for (options, status) in
        [("--review index.html", "done"), ("--review index.html", "up-to-date"), ("", "up-to-date")]
    {
        let (exit, said) = run(&scratch, &format!(". -o clean {options}"));
        assert_eq!((exit, count(&said, status), said.len()), (0, 4, 4), "{said:#?}");
        assert_eq!(entries(&scratch, "index.html").len(), 4);
    }
}
