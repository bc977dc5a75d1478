//! Results on stdout; progress, notes and warnings on stderr.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};
use std::{
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};
use tmlp::{Progress, Result};

static READER_IS_GONE: AtomicBool = AtomicBool::new(false);

/// Whether the reader of stdout closed it early, as `head` does. That is no failure of the command.
pub fn reader_is_gone() -> bool {
    READER_IS_GONE.load(Ordering::Relaxed)
}

/// Like `eprintln!`, which would panic if stderr is closed. There is nowhere left to report that.
pub fn print_to_stderr(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}

#[derive(Clone)]
pub struct Console {
    /// Whether results are JSON lines instead of text.
    pub json: bool,
    started: Instant,
    bar: ProgressBar,
}

impl Console {
    /// The `seconds` of JSON lines count from `started`.
    pub fn new(json: bool, started: Instant) -> Self {
        let target = if json { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template("{prefix:>12} [{bar:30}] {elapsed} {msg}")
            .expect("the template is valid")
            .progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(Some(1), target);
        bar.set_style(style);
        Self { json, started, bar }
    }

    /// The time since the start, to the millisecond.
    fn seconds(&self) -> f64 {
        let milliseconds = self.started.elapsed().as_secs_f64() * 1000.0;
        milliseconds.round() / 1000.0
    }

    /// Prints a line to stderr, above the progress bar.
    pub fn note(&self, text: &str) {
        self.bar.suspend(|| print_to_stderr(text));
    }

    pub fn warn(&self, text: &str) {
        self.note(&format!("warning: {text}"));
    }

    pub fn show(&self, progress: &Progress) {
        match *progress {
            Progress::Phase { name, done, total } => self.update_bar(name, done, total, String::new()),
            Progress::Epoch { epoch, limit, loss, valid_recall } => self.show_epoch(epoch, limit, loss, valid_recall),
            Progress::Note(ref text) => self.note(text),
            Progress::Warning(ref text) => self.warn(text),
        }
    }

    fn show_epoch(&self, epoch: u32, limit: u32, loss: f64, valid_recall: Option<f64>) {
        if self.json {
            let line = json!({
                "epoch": epoch,
                "valid_recall@20": valid_recall,
                "loss": loss,
                "seconds": self.seconds(),
            });
            // Training goes on to save its model even if nobody reads these lines.
            writeln!(io::stdout(), "{line}").ok();
            return;
        }

        let mut line = format!("epoch {epoch}: loss {loss:.4}");
        if let Some(recall) = valid_recall {
            line += &format!(", validation Recall@20 {recall:.4}");
        }
        // The bar is hidden when stderr is no terminal, and a log should still show the epochs.
        if self.bar.is_hidden() {
            self.note(&line);
        }
        self.update_bar("training", epoch.into(), limit.into(), line);
    }

    fn update_bar(&self, phase: &'static str, done: u64, total: u64, message: String) {
        self.bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        self.bar.set_prefix(phase);
        self.bar.set_message(message);
    }

    pub fn clear_bar(&self) {
        self.bar.finish_and_clear();
    }

    /// Writes to stdout, and flushes it.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.clear_bar();
        if let Err(cause) = write_to_stdout(bytes) {
            READER_IS_GONE.store(cause.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
            return Err(cause.into());
        }
        Ok(())
    }

    pub fn print(&self, text: &str) -> Result<()> {
        self.write(format!("{text}\n").as_bytes())
    }

    /// Prints a result: with `--json` the object `fields`, with `seconds` added, and otherwise `text`.
    pub fn print_result(&self, mut fields: Value, text: &str) -> Result<()> {
        if !self.json {
            return self.print(text);
        }
        fields["seconds"] = self.seconds().into();
        self.print(&fields.to_string())
    }
}

fn write_to_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(bytes)?;
    stdout.flush()
}
