//! `proviso man`: manual pages, made from the same text as `--help`.

use super::exit::Exit;
use super::output;
use clap::Command;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso man | man -l -
  proviso man -o ~/.local/share/man/man1

Exit status:
  0  the pages were written
  2  one could not be";

/// Print the manual page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// Write proviso.1, proviso-run.1 and the rest to this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub(super) fn run(args: Args, root: Command) -> anyhow::Result<Exit> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let Some(folder) = args.output else { return output::print(&page(&root)?.1).map(|()| Exit::Held) };
    for command in std::iter::once(&root).chain(root.get_subcommands()) {
        let (name, text) = page(command)?;
        output::replace_file(&folder.join(name), &text, None)?;
    }
    Ok(Exit::Held)
}

/// Its file name and its text.
fn page(command: &Command) -> std::io::Result<(String, Vec<u8>)> {
    let (man, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
    man.render(&mut text)?;
    Ok((man.get_filename(), text))
}
