//! The `tmlp` command.
#![deny(unsafe_code)]

mod arguments;
mod console;
mod input;
mod learn;
mod query;
mod reference;

use arguments::{Arguments, Command};
use clap::Parser;
use console::Console;
use std::{
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
    process::{self, ExitCode},
    thread,
    time::Duration,
};
use tmlp::{Cancel, ErrorKind, Options, Result, error};

const INTERRUPTED: u8 = 130;

fn run(Arguments { command, set, json }: Arguments) -> Result<()> {
    let (console, cancel) = (Console::new(json), Cancel::default());
    let mut options = Options::from_pairs(set.iter().map(|(key, value)| (key.as_str(), value.as_str())))?;
    let listener = console.clone();
    options.set_progress(move |progress| {
        listener.show(progress);
        std::ops::ControlFlow::Continue(())
    });
    options.set_cancel(cancel.clone());
    // Cancelling lets a save remove its temporary file; a read that is blocked on a pipe needs the exit.
    _ = ctrlc::set_handler(move || {
        cancel.cancel();
        thread::sleep(Duration::from_millis(600));
        process::exit(INTERRUPTED.into());
    });
    let outcome = match command {
        Command::Prune(arguments) => learn::prune(&arguments, &options, &console),
        Command::Train(arguments) => learn::train(&arguments, &options, &console),
        Command::Tune(arguments) => learn::tune(&arguments, &options, &console),
        Command::Report(arguments) => query::report(&arguments, &options, &console),
        Command::Eval(arguments) => learn::eval(&arguments, &options, &console),
        Command::Synth(arguments) => learn::synth(&arguments, &options, &console),
        Command::Topn(arguments) => query::topn(&arguments, &options, &console),
        Command::Embed(arguments) => query::embed(&arguments, &options, &console),
        Command::AddItems(arguments) => query::add_items(&arguments, &options, &console),
        Command::Inspect { model } => query::inspect(&model, &options, &console),
        Command::Options => console.print(&reference::markdown()),
    };
    console.finish();
    outcome
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // Format libraries can panic on a damaged file.
    panic::set_hook(Box::new(|info| _ = writeln!(io::stderr(), "tmlp: {info}")));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(arguments)))
        .unwrap_or_else(|_| Err(error!(Internal, "internal error")));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if console::reader_is_gone() {
        return ExitCode::SUCCESS;
    }
    _ = writeln!(io::stderr(), "tmlp: {error}");
    ExitCode::from(match error.kind() {
        ErrorKind::Cancelled => INTERRUPTED,
        ErrorKind::NoMemory | ErrorKind::Diverged | ErrorKind::Internal => 1,
        _ => 2,
    })
}
