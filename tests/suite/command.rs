//! The `tmlp` command.

use crate::{common::*, folder::*};
use serde_json::Value;
use std::fs;

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

#[test]
fn synth_writes_as_many_interactions_as_asked() {
    let folder = Folder::with_shop();
    let rows = folder.run("tail -n +2 interactions.tsv | wc -l");
    assert_eq!(rows, "8000\n");
}

#[test]
fn prune_writes_a_table_of_edges() {
    let folder = Folder::with_shop();

    folder.run("tmlp prune --items items.txt --features text=text.npy --set keep=3 --out graph.tsv");

    let graph = folder.read("graph.tsv");
    let mut lines = graph.lines();
    assert_eq!(lines.next(), Some("item_id\tneighbor_id\tweight"));
    assert_eq!(lines.count(), 3 * 300);
}

#[test]
fn train_reports_each_epoch_and_then_the_figures_that_eval_gives() {
    let folder = Folder::with_shop();
    folder.run("tmlp prune --items items.txt --features text=text.npy --set keep=3 --out graph.tsv");

    let training = format!("tmlp train {DATA} --valid valid.tsv --test test.tsv --graph graph.tsv --out model --json");
    let lines = folder.json_lines(&training);
    let evaluation = folder.json("tmlp eval model --test test.tsv --json");

    let (summary, epochs) = lines.split_last().unwrap();
    assert_eq!(epochs.len(), 4);
    for (epoch, line) in (1..).zip(epochs) {
        assert_eq!(line["epoch"], epoch);
        assert!(line["valid_recall@20"].is_f64(), "{line}");
        assert!(line["seconds"].is_f64(), "{line}");
    }
    for figure in ["test_recall@20", "test_ndcg@20"] {
        assert!(evaluation[figure].is_f64(), "{evaluation}");
        assert_eq!(evaluation[figure], summary[figure], "{figure}");
    }
}

#[test]
fn the_recall_that_eval_reports_is_that_of_the_table_that_topn_prints() {
    const MEAN_RECALL: &str = r#"
        FNR == 1 { next }
        FILENAME == "top.tsv" { recommended[$1, $2]; next }
        !counted[$1, $2]++ {
            wanted[$1]++
            found[$1] += (($1, $2) in recommended)
        }
        END {
            for (user in wanted) {
                sum += found[user] / wanted[user]
                users++
            }
            print sum / users
        }"#;
    let folder = Folder::with_model();

    // By their times, some of these would be left out as learned from.
    let evaluation = folder.json("tmlp eval model --test test.tsv --include-seen --set time_column=none --json");
    folder.run("tmlp topn model --all-users --include-seen -n 20 > top.tsv");

    let recall = folder.run(&format!("awk '{MEAN_RECALL}' top.tsv test.tsv"));
    let recall: f64 = recall.trim().parse().unwrap();
    assert_close(number(&evaluation["test_recall@20"]), recall, 1e-5);
}

#[test]
fn topn_gives_a_user_the_same_rows_alone_as_among_all_users() {
    let folder = Folder::with_model();

    let alone = folder.run("tmlp topn model --user 5 -n 20");
    let among_all = folder.run("tmlp topn model --all-users -n 20 | awk 'NR == 1 || $1 == 5'");

    assert_eq!(alone, among_all);
}

#[test]
fn topn_recommends_only_candidates_that_are_neither_seen_nor_excluded() {
    let folder = Folder::with_model();
    let items = folder.run("tmlp topn model --history 1,2 --candidates 1,3,4 --exclude 4 --why | cut -f 2");
    assert_eq!(items, "item_id\n3\n");
}

#[test]
fn topn_groups_a_file_of_histories_by_user_and_skips_a_user_of_unknown_items() {
    let folder = Folder::with_model();
    folder.write("histories.csv", "user,item\nnew,1\nlost,x\nnew,2\n");

    let from_file = folder.run("tmlp topn model --histories histories.csv | cut -f 2,3");
    let from_argument = folder.run("tmlp topn model --history 1,2 | cut -f 2,3");

    assert_eq!(from_file, from_argument);
}

#[test]
fn topn_succeeds_when_its_reader_stops_early() {
    let folder = Folder::with_model();
    // The table is larger than a pipe holds, and the shell fails if any command of a pipeline does.
    let header = folder.run("tmlp topn model --all-users -n 200 | head -1");
    assert_eq!(header, "user_id\titem_id\tscore\n");
}

#[test]
fn added_items_are_counted_and_can_be_asked_about() {
    let folder = Folder::with_model();
    folder.write("new.txt", "a\nb\n");

    folder.run("tmlp add-items model --items new.txt --features text=$ROOT/tests/data/new_items.npy --out grown");

    assert_eq!(folder.json("tmlp inspect grown --json")["items"], 302);
    assert_contains(&folder.run("tmlp inspect grown"), "added_items: 2");
    assert_eq!(folder.run("tmlp topn grown --like a").lines().count(), 11, "a header and ten hits");
}

#[test]
fn eval_tells_a_better_model_from_a_worse_one() {
    let folder = Folder::with_good_and_poor_models();
    let compare = |models: &str| folder.json(&format!("tmlp eval {models} --test test.tsv --json || [ $? = 3 ]"));

    assert_eq!(compare("good --baseline poor")["verdict"], "better");
    assert_eq!(compare("poor --baseline good")["verdict"], "worse");
    assert_eq!(compare("good --baseline good")["verdict"], "not clearly different");
}

#[test]
fn a_comparison_counts_unknown_users_as_misses() {
    let folder = Folder::with_good_and_poor_models();

    let evaluation = folder.json("tmlp eval poor --baseline good --test test.tsv --include-seen --json || [ $? = 3 ]");

    assert!(number(&evaluation["unknown_users"]) > 20.0, "{evaluation}");
    let overall = &evaluation["comparison"]["overall"];
    assert_eq!(overall["users"], evaluation["users"]);
    assert_close(number(&overall["recall"]["model"]), number(&evaluation["test_recall@20"]), 1e-12);
    let without_history = &evaluation["comparison"]["by_history_length"][0];
    assert_eq!(without_history["users"], evaluation["unknown_users"]);
    assert_eq!(without_history["recall"]["model"], 0.0);
}

#[test]
fn a_comparison_is_broken_down_by_popularity() {
    let folder = Folder::with_good_and_poor_models();
    let table = folder.run("tmlp eval good --baseline poor --test test.tsv");
    assert_contains(&table, "items with 10-49 users");
}

#[test]
fn tune_prints_settings_that_reproduce_its_figure() {
    let folder = Folder::with_shop();

    let mut lines = folder.json_lines(&format!("tmlp tune {DATA} --search alpha=0,2 --out model --json"));

    lines.retain(|line| line.get("epoch").is_none());
    let [_, _, _, best, retrained] = &lines[..] else {
        panic!("expected three trials, the best of them and the final training: {lines:?}");
    };
    assert_eq!(number(&retrained["final_valid_recall@20"]), number(&best["final_valid_recall@20"]));
}

#[test]
fn markup_in_ids_titles_and_notes_stays_text_in_the_report() {
    let folder = Folder::with_awkward_model();
    folder.write("titles.csv", "item,title\n007,</title><img src=x onerror=alert(1)>\n");

    folder.run("tmlp report model --titles titles.csv --out page.html");

    let page = folder.read("page.html");
    assert_contains(&page, "&lt;img src=x");
    assert_contains(&page, "&lt;script&gt;");
    for markup in ["<script", "<img", "<b>", "http:"] {
        assert!(!page.contains(markup), "the page has {markup:?}");
    }
}

#[test]
fn the_report_takes_titles_and_colours_from_the_catalog_and_shows_a_dropped_edge() {
    let folder = Folder::with_shop();
    folder.run("sed -i 's/\\ttent|/\\t<b>tent|/' catalog.tsv");
    folder.run(&format!("tmlp train {DATA} --catalog catalog.tsv --out model"));

    folder.run("tmlp report model --out page.html");

    let page = folder.read("page.html");
    for words in ["kettle no. ", "The colours show <code>categories</code>", "&lt;b&gt;tent", ">dropped<"] {
        assert_contains(&page, words);
    }
}

#[test]
fn the_report_has_every_section() {
    let folder = Folder::with_shop();
    folder.run(&format!("tmlp train {DATA} --test test.tsv --out model"));

    folder.run("tmlp report model --titles titles.tsv --out page.html");

    let page = folder.read("page.html");
    assert_contains(&page, "ranking by popularity");
    assert_contains(&page, "<polyline");
    assert_contains(&page, "Modalities");
    assert_contains(&page, ">kept<");
    assert_contains(&page, ">dropped<");
    assert_contains(&page, "Map of the items");
    assert_contains(&page, "because of Classic");
    assert!(!page.contains("NaN"));
}

#[test]
fn bad_input_exits_2_with_the_file_the_line_and_the_cause() {
    let folder = Folder::with_shop();
    folder.run("echo 5 >> valid.tsv");
    folder.run("head -1 train.tsv > empty.tsv");
    folder.run("head -5 items.txt > few.txt");

    folder.assert_exits_2("tmlp train --interactions valid.tsv --out model", "valid.tsv: line 802: there are 1 cells");
    folder.assert_exits_2("tmlp train --interactions empty.tsv --out model", "empty.tsv: there are no interactions");
    folder.assert_exits_2("tmlp train --interactions absent.tsv --out model", "absent.tsv: No such file");
    folder.assert_exits_2(
        "tmlp prune --items few.txt --features text=text.npy --out graph",
        "text.npy: features \"text\": there are 300 rows but 5 item ids",
    );
    folder.assert_exits_2("tmlp topn train.tsv --user 1", "train.tsv: this is not a tmlp model");
}

#[test]
fn an_output_that_cannot_or_must_not_be_written_exits_2() {
    let folder = Folder::with_shop();

    folder.assert_exits_2("tmlp train --interactions train.tsv --out no/model", "no/model: No such file");
    folder.assert_exits_2("tmlp train --interactions train.tsv --out train.tsv", "would overwrite an input");
    // Beside items.npy, embed would write the ids to items.txt.
    folder.assert_exits_2(
        "tmlp embed $ROOT/tests/data/model-v1.tmlp --items items.txt --features text=text.npy --out items.npy",
        "items.txt: writing this would overwrite an input",
    );
}

#[test]
fn a_misspelt_option_exits_2_with_the_nearest_name() {
    let folder = Folder::with_shop();
    folder.assert_exits_2("tmlp train --interactions train.tsv --out model --set kep=3", "did you mean \"keep\"");
}

#[test]
fn the_reference_of_options_is_current() {
    let generated = run(root(), "tmlp options");
    let committed = fs::read_to_string(root().join("docs/options.md")).unwrap();
    assert!(generated == committed, "docs/options.md is stale: run `make generate`");
}

#[test]
fn training_says_what_its_figures_are_of() {
    let folder = Folder::with_shop();

    let timed = folder.run(&format!("tmlp train {DATA} --out model"));
    let timeless = folder.run(&format!("tmlp train {DATA} --set time_column=none --out other"));
    folder.run("tmlp report model --out report.html");

    for words in ["learned from 2024-", "validated on the latest", "by trending alone", "by buying again alone"] {
        assert_contains(&timed, words);
    }
    assert_contains(&timeless, "validated on a random split");
    assert_contains(&folder.read("report.html"), "Validation is on the latest");
}

#[test]
fn a_history_is_ordered_by_its_times_in_an_argument_or_a_table() {
    let folder = Folder::with_model();
    folder.write("cart.csv", "user,item,time\nnew,3,2025-01-03\nnew,1,2025-01-01\nnew,2,2025-01-02\n");
    let items = |arguments: &str| folder.run(&format!("tmlp topn model {arguments} | cut -f 2,3"));

    let in_order = items("--history 1,2,3 --times 2025-01-01,2025-01-02,2025-01-03");

    assert_eq!(items("--history 2,3,1 --times 1735776000,1735862400,1735689600"), in_order);
    assert_eq!(items("--histories cart.csv"), in_order);
    assert_ne!(items("--history 3,2,1"), items("--history 1,2,3"));
    assert_eq!(
        folder.run("tmlp topn model --histories cart.csv --buy-again | tail -n +2 | cut -f 2 | sort"),
        "1\n2\n3\n"
    );
}

#[test]
fn eval_says_how_many_repeats_it_leaves_out() {
    let folder = Folder::with_model();

    assert_contains(&folder.run("tmlp eval model --test test.tsv"), "are left out; --include-seen counts them");
    assert_contains(&folder.run("tmlp eval model --test test.tsv --include-seen"), "count too");
}
