//! The files that the command writes, and what it must not do to those that are there.

use crate::{common::*, folder::*};
use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::RowAccessor,
};
use std::{
    fs::{self, File},
    os::unix::fs::{MetadataExt, chown},
};
use tmlp::{Features, Options, data::read};

fn records(table: &str, delimiter: u8) -> Vec<csv::StringRecord> {
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(table.as_bytes());
    reader.records().map(Result::unwrap).collect()
}

#[test]
fn a_table_for_programs_has_every_id_exactly() {
    let folder = Folder::with_awkward_model();

    let table = folder.run("tmlp topn model --all-users");

    for line in ["\n=1+2\t=1+2\t", "\n-95\t-95\t", "\nsay \"hi\"\tsay \"hi\"\t"] {
        assert_contains(&table, line);
    }
    let mut users = Vec::new();
    for record in records(&table, b'\t') {
        assert_eq!(record[0], record[1], "the only item that a user lacks has the user's own id");
        users.push(record[0].to_owned());
    }
    users.sort_unstable();
    let mut expected = AWKWARD_IDS;
    expected.sort_unstable();
    assert_eq!(users, expected);
}

#[test]
fn no_id_or_title_is_a_formula_in_a_table_for_spreadsheets() {
    let folder = Folder::with_awkward_model();
    folder.write("titles.csv", "item,title\n007,@SUM(A1)\n-95,a;=1\n");
    folder.run("tmlp update model --catalog titles.csv --out model");

    folder.run("tmlp topn model --all-users --titles --why --out top.csv");

    let table = folder.read("top.csv");
    assert!(table.starts_with("\u{feff}user_id,item_id,rank,score,because,title\n"), "{table}");
    for cell in ["\"'=1+2\"", "\"'-95\"", "\"'@SUM(A1)\"", "\"a;=1\"", "\"ünï,côde\""] {
        assert_contains(&table, cell);
    }
    for record in records(&table, b',') {
        assert!([0, 1, 4, 5].iter().all(|&column| !record[column].starts_with(['=', '+', '-', '@'])), "{record:?}");
    }
}

#[test]
fn parquet_has_the_printed_rows_with_their_ranks() {
    let folder = Folder::with_model();
    let query = "tmlp topn model --all-users -n 3 --offset 2";

    folder.run(&format!("{query} --out top.parquet"));

    let printed = records(&folder.run(query), b'\t');
    let reader = SerializedFileReader::new(File::open(folder.path("top.parquet")).unwrap()).unwrap();
    assert_eq!(reader.metadata().file_metadata().num_rows(), printed.len() as i64);
    for (at, (row, line)) in reader.into_iter().map(Result::unwrap).zip(&printed).enumerate() {
        assert_eq!([row.get_string(0).unwrap(), row.get_string(1).unwrap()], [&line[0], &line[1]]);
        assert_eq!(row.get_int(2).unwrap(), 3 + at as i32 % 3);
        assert_eq!(row.get_float(3).unwrap(), line[2].parse::<f32>().unwrap());
    }
    folder.assert_exits_2(&format!("{query} --out top.xlsx"), "end --out in .parquet, .csv");
}

#[test]
fn embed_writes_the_format_that_the_name_says() {
    let folder = Folder::with_model();

    folder.run("tmlp embed model --out vectors.npy; tmlp embed model --out vectors.parquet");

    let options = Options::new();
    let ids = read::item_ids(folder.path("vectors.txt"), &options).ok();
    let [array, table] = ["vectors.npy", "vectors.parquet"]
        .map(|name| Features::read("v", folder.path(name), ids.clone(), &options).unwrap());
    assert_eq!(folder.run("head -c 4 vectors.parquet"), "PAR1");
    assert_eq!(array.values().values(), table.values().values());
    assert_eq!(folder.read("vectors.txt"), folder.read("items.txt"));
    folder.assert_exits_2("tmlp embed model --out vectors.csv", "end --out in .npy or .parquet");
}

#[test]
fn awkward_ids_read_back_from_the_list_that_embed_writes() {
    let folder = Folder::with_awkward_model();

    folder.run("tmlp embed model --out vectors.npy");

    assert_contains(&folder.read("vectors.txt"), "-95\n");
    let listed = read::item_ids(folder.path("vectors.txt"), &Options::new()).unwrap();
    for id in AWKWARD_IDS {
        assert!(listed.row(id.into()).is_some(), "{id:?} is not listed");
    }
}

#[test]
fn synth_replaces_its_own_files_and_no_others() {
    let folder = Folder::with_shop();
    let synth = "tmlp synth --users 50 --items 40 --interactions 300 --out .";

    folder.run(synth);
    folder.write("interactions.tsv", "mine");

    folder.assert_exits_2(synth, "interactions.tsv: this file is not one that `tmlp synth` wrote");
    assert_eq!(folder.read("interactions.tsv"), "mine");
}

fn user_count(folder: &Folder) -> u64 {
    folder.json("tmlp inspect model --json")["users"].as_u64().unwrap()
}

#[test]
fn updates_in_place_that_run_at_once_are_all_kept() {
    let folder = Folder::with_model();

    let before = user_count(&folder);

    folder.run(
        "for user in a b c d e f; do
            printf 'user,item\\n%s,1\\n' $user > $user.csv
            tmlp update model --interactions $user.csv --out model &
        done
        wait",
    );

    assert_eq!(user_count(&folder), before + 6);
}

#[test]
fn update_reads_lists_of_items_and_users_to_remove() {
    let folder = Folder::with_model();
    folder.write("users.csv", "customer_id,reason\n5,asked\n5,asked again\nnobody,\n");
    folder.write("gone.txt", "1\n2\n");
    folder.write("none.txt", "");
    let remaining = user_count(&folder) - 1;

    let sizes = folder.json("tmlp update model --remove-users users.csv --remove-items gone.txt --out model --json");

    assert_eq!([&sizes["users"], &sizes["items"]], [remaining, 298]);
    assert_eq!(folder.json("tmlp update model --remove-users none.txt --out model --json")["users"], remaining);
    assert_eq!(folder.json("tmlp embed model --out vectors.npy --json")["rows"], 298);
}

#[test]
fn an_update_counts_ratings_as_training_did() {
    let folder = Folder::with_shop();
    folder.run("awk '{ print $0 \"\\t\" (NR == 1 ? \"rating\" : NR % 5 + 1) }' train.tsv > rated.tsv");
    folder.run("tmlp train --interactions rated.tsv --set min_rating=4 --set epochs=1 --out model");
    folder.write("new.csv", "user,item,rating\nnew,1,2\nnew,2,5\n");

    folder.run("tmlp update model --interactions new.csv --out model");

    assert_eq!(folder.run("tmlp topn model --user new --buy-again | cut -f 2"), "item_id\n2\n");
}

/// Only root may give a file away, so for anyone else this checks the group, among those that they are in.
#[test]
fn a_replaced_file_keeps_its_owner_and_group() {
    let file = file_of("old");
    if chown(&file, Some(1234), Some(5678)).is_err() {
        let last_group = run(root(), "id -G").split_whitespace().last().unwrap().parse().unwrap();
        chown(&file, None, Some(last_group)).unwrap();
    }
    let owner = || fs::metadata(&file).map(|metadata| (metadata.uid(), metadata.gid())).unwrap();
    let before = owner();

    MODEL.save(&file, &Options::new()).unwrap();

    assert_eq!(owner(), before);
}
