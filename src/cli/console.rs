//! Results on stdout; progress, notes and warnings on stderr.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};
use std::{
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};
use tmlp::{Progress, Result};

static READER_IS_GONE: AtomicBool = AtomicBool::new(false);

/// Whether the result was cut short by its reader, as `head` does, which is no failure.
pub fn reader_is_gone() -> bool {
    READER_IS_GONE.load(Ordering::Relaxed)
}

/// Loading libtorch comes before `main`, and counts.
fn process_age() -> Option<Duration> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let (stat, uptime) =
        (std::fs::read_to_string("/proc/self/stat").ok()?, std::fs::read_to_string("/proc/uptime").ok()?);
    let started: f64 = stat.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()?;
    let age = Duration::try_from_secs_f64(uptime.split(' ').next()?.parse::<f64>().ok()? - started / TICKS_PER_SECOND)
        .ok()?;
    // Some containers show an uptime of their own.
    (age.as_secs() < 60).then_some(age)
}

#[derive(Clone)]
pub struct Console {
    pub json: bool,
    started: Instant,
    bar: ProgressBar,
}

impl Console {
    pub fn new(json: bool) -> Self {
        let bar = ProgressBar::with_draw_target(
            Some(1),
            if json { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() },
        );
        bar.set_style(
            ProgressStyle::with_template("{prefix:>12} [{bar:30}] {elapsed} {msg}")
                .expect("the template is valid")
                .progress_chars("=> "),
        );
        Self { json, started: Instant::now() - process_age().unwrap_or_default(), bar }
    }

    pub fn seconds(&self) -> f64 {
        (self.started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0
    }

    pub fn remark(&self, text: &str) {
        self.bar.suspend(|| _ = writeln!(io::stderr(), "{text}"));
    }

    fn advance(&self, name: &'static str, done: u64, total: u64, message: String) {
        self.bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        self.bar.set_prefix(name);
        self.bar.set_message(message);
    }

    pub fn show(&self, progress: &Progress) {
        match *progress {
            Progress::Phase { name, done, total } => self.advance(name, done, total, String::new()),
            Progress::Epoch { epoch, loss, valid_recall, .. } if self.json => {
                _ = writeln!(
                    io::stdout(),
                    "{}",
                    json!({"epoch": epoch, "valid_recall@20": valid_recall, "loss": loss, "seconds": self.seconds()})
                );
            }
            Progress::Epoch { epoch, limit, loss, valid_recall } => {
                let recall = valid_recall.map_or(String::new(), |recall| format!(", validation Recall@20 {recall:.4}"));
                let line = format!("epoch {epoch}: loss {loss:.4}{recall}");
                if self.bar.is_hidden() {
                    self.remark(&line);
                }
                self.advance("training", epoch.into(), limit.into(), line);
            }
            Progress::Note(ref text) => self.remark(text),
            Progress::Warning(ref text) => self.remark(&format!("warning: {text}")),
        }
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.finish();
        let written = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
        Ok(written
            .inspect_err(|cause| READER_IS_GONE.store(cause.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed))?)
    }

    pub fn print(&self, text: &str) -> Result<()> {
        self.write(format!("{text}\n").as_bytes())
    }

    /// A command's last word, in the form that was asked for.
    pub fn conclude(&self, mut line: Value, text: &str) -> Result<()> {
        line["seconds"] = self.seconds().into();
        if self.json { self.print(&line.to_string()) } else { self.print(text) }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
