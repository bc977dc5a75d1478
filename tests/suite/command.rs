//! The `tmlp` command.

use crate::common::*;
use serde_json::Value;

const DATA: &str = "--interactions train.tsv --items items.txt --features text=text.npy --features image=image.npy --set width=16 --set epochs=4";

fn json_lines(text: String) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn shop() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let split = "for part in train:1,2,3,4,5,6,7 valid:8 test:9,0; do awk -v keep=${part#*:} 'NR == 1 || index(keep, NR % 10)' interactions.tsv > ${part%:*}.tsv; done";
    run(folder.path(), &format!("tmlp synth --users 700 --items 300 --interactions 8000 --seed 2 --out .; {split}"));
    folder
}

#[test]
fn from_a_shop_to_recommendations() {
    let folder = shop();
    let run = |script: &str| run(folder.path(), script);
    assert_eq!(run("tail -n +2 interactions.tsv | cut -f 1,2 | sort -u | wc -l"), "8000\n");
    assert_eq!(
        run(
            "tmlp prune --items items.txt --features text=text.npy --set keep=3 --out graph.tsv >&2; head -1 graph.tsv; wc -l < graph.tsv"
        ),
        "item_id\tneighbor_id\tweight\n901\n"
    );

    let trained = json_lines(run(&format!(
        "tmlp train {DATA} --valid valid.tsv --test test.tsv --graph graph.tsv --out model --json"
    )));
    assert!(
        (1..).zip(&trained[..4]).all(|(epoch, line)| line["epoch"] == epoch
            && line["valid_recall@20"].is_f64()
            && line["seconds"].is_f64())
    );
    let marked = &json_lines(run("tmlp eval model --test test.tsv --json"))[0];
    assert!(
        ["test_recall@20", "test_ndcg@20"].iter().all(|key| marked[key].is_f64() && marked[key] == trained[4][key])
    );

    // The recall that eval reports is that of the table that topn prints.
    let recall = "tmlp topn model --all-users -n 20 > all.tsv; awk 'FNR == 1 { next } FILENAME == \"all.tsv\" { top[$1, $2]; next } \
        { wanted[$1]++; found[$1] += (($1, $2) in top) } END { for (user in wanted) { sum += found[user] / wanted[user]; users++ } print sum / users }' all.tsv test.tsv";
    assert!((run(recall).trim().parse::<f64>().unwrap() - marked["test_recall@20"].as_f64().unwrap()).abs() < 1e-5);
    assert_eq!(run("tmlp topn model --user 5 -n 20"), run("head -1 all.tsv; grep -P '^5\\t' all.tsv"));
    assert_eq!(run("tmlp topn model --history 1,2 --candidates 1,3,4 --exclude 4 --why | cut -f 2"), "item_id\n3\n");
    let sessions = "printf 'user,item\\nnew,1\\nlost,x\\nnew,2\\n' > sessions.csv; tmlp topn model --histories sessions.csv | cut -f 2,3";
    assert_eq!(run(sessions), run("tmlp topn model --history 1,2 | cut -f 2,3"));
    assert_eq!(run("tmlp topn model --all-users -n 200 | head -1"), "user_id\titem_id\tscore\n");

    assert_eq!(
        run(
            "tmlp embed model --out vectors.npy >&2; cmp vectors.txt items.txt; head -c 128 vectors.npy | grep -ao '(300, 48'"
        ),
        "(300, 48\n"
    );
    run(
        "printf 'a\\nb\\n' > new.txt; tmlp add-items model --items new.txt --features text=$ROOT/tests/data/new_items.npy --out grown",
    );
    assert_eq!(json_lines(run("tmlp inspect grown --json"))[0]["items"], 302);
    assert!(
        run("tmlp inspect grown").contains("added_items: 2") && run("tmlp topn grown --like a").lines().count() == 11
    );
}

#[test]
fn eval_tells_a_better_model_from_a_worse_one() {
    let folder = shop();
    run(
        folder.path(),
        &format!(
            "tmlp train {DATA} --out good; awk '$1 !~ /0$/' train.tsv > few.tsv; tmlp train --interactions few.tsv --set model=bpr --set epochs=1 --out poor"
        ),
    );
    let compare =
        |models: &str| json_lines(run(folder.path(), &format!("tmlp eval {models} --test test.tsv --json"))).remove(0);
    let [better, worse, same] = ["good --baseline poor", "poor --baseline good", "good --baseline good"].map(compare);
    assert_eq!(
        [&better, &worse, &same].map(|line| line["verdict"].as_str().unwrap()),
        ["better", "worse", "not clearly different"]
    );
    let overall = &worse["comparison"]["overall"];
    assert!(worse["unknown_users"].as_u64() > Some(20) && overall["users"] == worse["users"]);
    assert!((overall["recall"]["model"].as_f64().unwrap() - worse["test_recall@20"].as_f64().unwrap()).abs() < 1e-12);
    let strangers = &worse["comparison"]["by_history_length"][0];
    assert!(strangers["users"] == worse["unknown_users"] && strangers["recall"]["model"] == 0.0);
    assert!(run(folder.path(), "tmlp eval good --baseline poor --test test.tsv").contains("items with 10-49 users"));
}

#[test]
fn tune_prints_settings_that_reproduce_its_figure() {
    let folder = shop();
    let lines = json_lines(run(
        folder.path(),
        &format!("tmlp tune {DATA} --search alpha=0,2 --out model --json | grep -v '\"epoch\"'"),
    ));
    assert_eq!((lines.len(), &lines[3]["final_valid_recall@20"]), (5, &lines[4]["final_valid_recall@20"]));
}

#[test]
fn awkward_ids_and_titles_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let ids = ["=1+2", "tab\there", "say \"hi\"", "007", "<script>", "ünï,côde"];
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let rows: String = ids
        .iter()
        .flat_map(|user| {
            ids.iter().filter(move |item| *item != user).map(move |item| format!("{},{}\n", quoted(user), quoted(item)))
        })
        .collect();
    std::fs::write(folder.path().join("seen.csv"), format!("user,item\n{rows}")).unwrap();
    std::fs::write(folder.path().join("titles.csv"), "item,title\n007,</title><img src=x onerror=alert(1)>\n").unwrap();
    let table = run(
        folder.path(),
        "tmlp train --interactions seen.csv --set meta.note='<b>' --out model >&2; tmlp topn model --all-users",
    );
    assert!(table.contains("\n\"=1+2\"\t\"=1+2\"\t"));
    let records =
        csv::ReaderBuilder::new().delimiter(b'\t').from_reader(table.as_bytes()).into_records().map(Result::unwrap);
    assert_eq!(records.filter(|record| record[0] == record[1] && ids.contains(&&record[0])).count(), ids.len());
    run(folder.path(), "tmlp embed model --out vectors.npy");
    let listed = tmlp::data::read::item_ids(folder.path().join("vectors.txt"), &Default::default()).unwrap();
    assert!(ids.iter().all(|&id| listed.row(id.into()).is_some()));
    let page = run(folder.path(), "tmlp report model --titles titles.csv --out page.html >&2; cat page.html");
    assert!(
        page.contains("&lt;img src=x")
            && page.contains("&lt;script&gt;")
            && !["<script", "<img", "<b>", "http:"].iter().any(|tag| page.contains(tag))
    );
}

#[test]
fn the_report_has_every_section() {
    let folder = shop();
    let page = run(
        folder.path(),
        &format!(
            "tmlp train {DATA} --test test.tsv --out model >&2; tmlp report model --titles titles.tsv --out page.html >&2; cat page.html"
        ),
    );
    for words in [
        "ranking by popularity",
        "<polyline",
        "Modalities",
        ">kept<",
        ">dropped<",
        "Map of the items",
        "because of Classic",
    ] {
        assert!(page.contains(words) && !page.contains("NaN"), "{words}");
    }
}

#[test]
fn bad_input_exits_2_with_the_file_the_line_and_the_cause() {
    let folder = shop();
    let fails = |script: &str, words| assert_exits(folder.path(), script, 2, words);
    fails(
        "echo 5 >> valid.tsv; tmlp train --interactions valid.tsv --out model",
        "valid.tsv: line 802: the item is missing",
    );
    fails(
        "head -1 train.tsv > empty.tsv; tmlp train --interactions empty.tsv --out model",
        "empty.tsv: there are no interactions",
    );
    fails("tmlp train --interactions absent.tsv --out model", "absent.tsv: No such file");
    fails("tmlp train --interactions train.tsv --out no/model", "no/model: No such file");
    fails("tmlp train --interactions train.tsv --out train.tsv", "would overwrite an input");
    fails("tmlp train --interactions train.tsv --out model --set kep=3", "did you mean \"keep\"");
    fails(
        "head -5 items.txt > few.txt; tmlp prune --items few.txt --features text=text.npy --out graph",
        "text.npy: features \"text\": there are 300 rows but 5 item ids",
    );
    fails(
        "tmlp embed $ROOT/tests/data/model-v1.tmlp --items items.txt --features text=text.npy --out items.npy",
        "items.txt: writing this would overwrite an input",
    );
    fails("tmlp topn train.tsv --user 1", "train.tsv: this is not a tmlp model");
}

#[test]
fn the_reference_of_options_is_current() {
    assert!(
        run(root(), "tmlp options") == std::fs::read_to_string(root().join("docs/options.md")).unwrap(),
        "run `make generate`"
    );
}
