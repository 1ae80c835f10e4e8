//! The `despeckle` command.

fn main() -> std::process::ExitCode {
    despeckle::cli::main()
}
