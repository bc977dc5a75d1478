//! A temporary folder with data and models, for the tests of the command.

use crate::common::*;
use serde_json::Value;
use std::{fs, path::PathBuf};
use tempfile::TempDir;

/// The arguments that train a small model on the files of [`Folder::with_shop`].
pub const DATA: &str = "--interactions train.tsv --items items.txt --features text=text.npy --features image=image.npy \
    --set width=16 --set epochs=4";

/// Ids that mean something to a spreadsheet, a table reader, a number parser or a browser.
pub const AWKWARD_IDS: [&str; 7] = ["-95", "=1+2", "tab\there", "say \"hi\"", "007", "<script>", "ünï,côde"];

/// A temporary folder to run the command in.
pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds what `tmlp synth` writes, with the interactions also split into `train.tsv`, `valid.tsv` and `test.tsv`.
    pub fn with_shop() -> Self {
        let folder = Self::empty();
        folder.run("tmlp synth --users 700 --items 300 --interactions 8000 --seed 2 --out .");
        // Each part takes the header, and the lines whose number ends in one of its digits.
        for (part, digits) in [("train", "1234567"), ("valid", "8"), ("test", "90")] {
            folder.run(&format!("awk 'NR == 1 || NR ~ /[{digits}]$/' interactions.tsv > {part}.tsv"));
        }
        folder
    }

    /// Holds the shop, and a `model` of it.
    pub fn with_model() -> Self {
        let folder = Self::with_shop();
        folder.run(&format!("tmlp train {DATA} --valid valid.tsv --test test.tsv --out model"));
        folder
    }

    /// Holds the shop and two models: `good`, and `poor`, which barely trained and never met a tenth of the users.
    pub fn with_good_and_poor_models() -> Self {
        let folder = Self::with_shop();
        folder.run(&format!("tmlp train {DATA} --out good"));
        folder.run("awk '$1 !~ /0$/' train.tsv > few.tsv");
        folder.run("tmlp train --interactions few.tsv --set model=bpr --set epochs=1 --out poor");
        folder
    }

    /// Holds a `model` in which each awkward id names an item, and a user who has every item but that one.
    pub fn with_awkward_model() -> Self {
        let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        let mut table = String::from("user,item\n");
        for user in AWKWARD_IDS {
            for item in AWKWARD_IDS {
                if item != user {
                    table += &format!("{},{}\n", quoted(user), quoted(item));
                }
            }
        }
        let folder = Self::empty();
        folder.write("seen.csv", &table);
        folder.run("tmlp train --interactions seen.csv --set meta.note='<b>' --out model");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        run(self.0.path(), script)
    }

    #[track_caller]
    pub fn json_lines(&self, script: &str) -> Vec<Value> {
        self.run(script).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs a script that prints one JSON value.
    #[track_caller]
    pub fn json(&self, script: &str) -> Value {
        serde_json::from_str(&self.run(script)).unwrap()
    }

    #[track_caller]
    pub fn assert_exits_2(&self, script: &str, words: &str) {
        self.assert_exits(script, 2, words);
    }

    #[track_caller]
    pub fn assert_exits(&self, script: &str, code: i32, words: &str) {
        assert_exits(self.0.path(), script, code, words);
    }
}
