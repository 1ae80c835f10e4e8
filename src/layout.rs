//! Holds the imports under `src/` to the layout in `docs/architecture.md`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then_some(path)),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

#[test]
fn a_module_imports_only_from_the_rows_above_its_own() {
    let (root, pattern) = (Path::new(env!("CARGO_MANIFEST_DIR")), |text| Regex::new(text).unwrap());
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let (listed, import) = (pattern(r"`src/(\w+)"), pattern(r"\bcrate::(\w+|\{[^;]*)"));
    // The row and the module of each name that can follow the crate's own.
    let mut homes = HashMap::new();
    for (row, line) in page.lines().filter(|line| line.starts_with("| `src/")).enumerate() {
        homes
            .extend(listed.captures_iter(line).map(|it| it.extract()).map(|(_, [name])| (name, (row, name))));
    }
    let exports = pattern(r"pub use (\w+)::([^;]*)");
    for (_, [module, names]) in exports.captures_iter(include_str!("lib.rs")).map(|it| it.extract()) {
        let home = homes[module];
        homes.extend(words(names).map(|name| (name, home)));
    }

    let mut checked = 0;
    for path in sources(root.join("src")) {
        let name = path.strip_prefix(root).unwrap().to_str().unwrap();
        let own = homes.get(words(name).nth(1).unwrap()).unwrap_or_else(|| panic!("{name} is in no row"));
        let text = fs::read_to_string(&path).unwrap();
        // The search is slow when it is not optimised, so it is given only the statements that matter.
        for statement in text.split(';').filter(|statement| statement.contains("crate::")) {
            let names = import.find_iter(statement).flat_map(|it| words(it.as_str()));
            for home in names.filter_map(|name| homes.get(name)) {
                assert!(home == own || home.0 < own.0, "{name} imports from {}", home.1);
                checked += 1;
            }
        }
    }
    assert!(checked > 300, "only {checked} imports were found");
}
