//! The `tmlp` command.
#![deny(unsafe_code)]

mod arguments;
mod commands;
mod console;
mod histories;
mod hit_table;
mod input;
mod output;
mod reference;
mod rules;

use arguments::Arguments;
use clap::Parser;
use console::Console;
use std::{
    ops::ControlFlow,
    panic::{self, AssertUnwindSafe},
    process::{self, ExitCode},
    thread,
    time::{Duration, Instant},
};
use tmlp::{Cancel, ErrorKind, Options, Result, error, kernels::reserve};

/// The exit code when the input was fine but the work failed.
const EXIT_FAILED: u8 = 1;
/// The exit code when the user has something to correct. clap exits with the same for a bad command line.
const EXIT_BAD_INPUT: u8 = 2;
/// 128 + SIGINT, as a shell reports a process that Ctrl-C ended.
const EXIT_INTERRUPTED: u8 = 130;

/// How long a command gets to stop by itself after Ctrl-C. With this, the process is gone within a second.
const INTERRUPT_GRACE: Duration = Duration::from_millis(600);

#[global_allocator]
static ALLOCATOR: reserve::Allocator = reserve::Allocator;

fn main() -> ExitCode {
    // Without the reserve the command still works, but may abort if memory runs out.
    reserve::refill();
    let started = Instant::now();
    let arguments = Arguments::parse();

    // The libraries that read file formats can panic on a damaged file. That should end like any other error.
    panic::set_hook(Box::new(|info| console::print_to_stderr(&format!("tmlp: {info}"))));
    let outcome = match panic::catch_unwind(AssertUnwindSafe(|| run(&arguments, started))) {
        Ok(outcome) => outcome,
        Err(_) => Err(error!(Internal, "internal error")),
    };

    match outcome {
        Ok(code) => code,
        Err(_) if console::reader_is_gone() => ExitCode::SUCCESS,
        Err(error) => {
            console::print_to_stderr(&format!("tmlp: {error}"));
            ExitCode::from(exit_code(error.kind()))
        }
    }
}

fn run(arguments: &Arguments, started: Instant) -> Result<ExitCode> {
    let console = Console::new(arguments.json, started);
    let pairs = arguments.set.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let mut options = Options::from_pairs(pairs)?;
    arguments.check_options_for_files()?;
    let progress_console = console.clone();
    options.set_progress(move |progress| {
        progress_console.show(progress);
        ControlFlow::Continue(())
    });
    options.set_cancel(cancel_on_interrupt());

    let outcome = arguments.command.run(&options, &console);
    console.clear_bar();
    outcome
}

/// A token that Ctrl-C cancels.
fn cancel_on_interrupt() -> Cancel {
    let cancel = Cancel::default();
    let handler_cancel = cancel.clone();
    let handler = move || {
        // Cancelling first lets a save remove its temporary file.
        handler_cancel.cancel();
        thread::sleep(INTERRUPT_GRACE);
        // A read that is blocked on a pipe never looks at the token.
        process::exit(EXIT_INTERRUPTED.into());
    };
    // If the handler can't be installed, Ctrl-C still ends the process, only without the cleaning up.
    ctrlc::set_handler(handler).ok();
    cancel
}

fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Cancelled => EXIT_INTERRUPTED,
        ErrorKind::NoMemory | ErrorKind::Diverged | ErrorKind::Internal => EXIT_FAILED,
        _ => EXIT_BAD_INPUT,
    }
}
