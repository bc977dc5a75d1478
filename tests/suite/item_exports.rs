//! Lists of items, catalogs, titles and features, as data tools write them.

use crate::{common::*, folder::Folder, reading::*};
use tmlp::{Catalog, Dataset, ErrorKind, Features, Ids, Matrix, Options, Result, data::read};

/// What the features of the items 7, 8 and 9 are, row by row.
const VALUES: [f32; 6] = [2.0, -1.0, 0.0, 0.0, 0.0, 3.0];

fn read_list(bytes: impl AsRef<[u8]>, settings: &str) -> Result<Vec<String>> {
    Ok(as_texts(&read::item_ids(file_of(bytes), &options(settings))?))
}

fn read_features(bytes: impl AsRef<[u8]>, settings: &str) -> Result<Features> {
    Features::read("text", file_of(bytes), None, &options(settings))
}

fn export(name: &str) -> Vec<u8> {
    fixture_bytes(&format!("exports/{name}"))
}

#[test]
fn a_list_loses_its_index_and_its_title_but_no_id() {
    let lists = [
        ",item_id\n0,121\n1,122\n2,100000\n",
        ",0\n4,121\n9,122\n5,100000\n",
        "0,121\n1,122\n2,100000\n",
        "\"\",\"x\"\n\"1\",121\n\"2\",122\n\"3\",1e+05\n",
        "\"x\"\n\"1\" 121\n\"2\" 122\n\"3\" 1e+05\n",
        "\"item_id\"\n\"1\"\t121\n\"2\"\t122\n\"3\"\t1e+05\n",
        "sep=;\nitem_id;title\n121;a\n122;b\n100000;c\n",
        "Items\n\nSKU,title\n121,a\n122,b\n100000,c\n",
        "Our products\nitem_id\n121.0\n122.0\n100000.0\n",
        " item_id \n---------\n     121\n     122\n  100000\n(3 rows)\n",
        "121::Heat (1995)::Action|Crime\n122::Up::Comedy\n100000::It::Horror\n",
        "item_id,\n121,\n122,\n100000,\n",
        "121;\n122;\n100000;\n",
        "item_id,price\n121,1\n122,2\n100000,3\nTotal,6\n",
        "121,Red kettle\n122,Blue kettle\n100000,Rug\n",
        "{\"id\": 121}\n{\"id\": 122}\n{\"id\": 100000}\n",
    ];
    for list in lists {
        assert_eq!(read_list(list, "").expect(list), ["121", "122", "100000"], "{list:?}");
    }
}

#[test]
fn a_list_of_odd_ids_stays_as_it_is() {
    let lists =
        [["sku:1", "sku:2", "sku:3"], ["Game 1", "Game 2", "NA"], ["1|5", "2|5", "3|6"], ["cup", "product", "id"]];
    for ids in lists {
        assert_eq!(read_list(ids.join("\n"), "").unwrap(), ids);
    }
    assert_eq!(read_list("s1,Movie\ns2,Show\ns3,Movie\n", "").unwrap(), ["s1", "s2", "s3"]);
}

#[test]
fn two_columns_of_numbers_need_their_item_column_named() {
    let list: String = (1..=9).map(|row| format!("{row},{}\n", 500 - 7 * row)).collect();
    assert_fails(read_list(&list, ""), ErrorKind::BadInput, "could hold the items or row numbers; set item_column@");
    assert_eq!(read_list(&list, "item_column=2").unwrap()[0], "493");
}

#[test]
fn a_list_may_be_an_array() {
    assert_eq!(read_list(export("text_ids.npy"), "").unwrap(), ["7", "8é", "9"]);
    assert_eq!(read_list(export("integer_ids.npy"), "").unwrap(), ["7", "9223372036854775809"]);
}

#[test]
fn features_may_be_any_table() {
    let texts = [
        "item_id,0,1\n9,0,3\n8,,\n7,2,-1\n",
        "Vectors\nsku;e0;e1;title\n7.0;2,0;-1;a\n8.0;0;0;b\n9.0;0;3;c\n",
        ",0,1\n7,2.0,-1.0\n8,0.0,0.0\n9,0.0,3.0\n",
        "item_id,0,1,\n7,2,-1,\n8,0,0,\n9,0,3,\n",
        "code,v1,v2\n7,2,-1\n8,0,0\n9,0,3.0\n",
        "item_id,embedding\n7,\"[2, -1]\"\n8,\n9,\"[0, 3e0]\"\n",
        "id\tvec\n7\t{2,-1}\n8\t\\N\n9\t{0,3}\n",
        "item_id,vector\n7,\"[[ 2.\n -1.]]\"\n8,[]\n9,[0. 3.]\n",
        "item_id:token\titem_emb:float_seq\n7\t2 -1\n8\t0 0\n9\t0 3\n",
        "{\"id\": 7, \"tags\": [\"a\"], \"v\": [2, -1]}\n{\"id\": 8}\n{\"id\": 9, \"v\": [0, 3.0]}\n",
    ];
    let files = ["wide.parquet", "lists.parquet", "spark.parquet", "with_ids.npz"].map(export);
    for bytes in texts.map(Vec::from).into_iter().chain(files) {
        let shown = String::from_utf8_lossy(&bytes).into_owned();
        let settings = if shown.starts_with("code") { "item_column=code" } else { "" };
        let features = read_features(&bytes, settings).expect(&shown);
        assert_eq!(features.values().values(), VALUES, "{shown}");
        assert_eq!(as_texts(features.ids().unwrap()), ["7", "8", "9"], "{shown}");
    }
}

#[test]
fn features_without_a_header_have_ids_only_if_the_first_column_stands_out() {
    let with_ids = read_features("b 0.5 1\na 2 -1.5\nc 0 1\n", "").unwrap();
    assert_eq!(as_texts(with_ids.ids().unwrap()), ["a", "b", "c"]);
    let numbered = read_features("12,0.5,1\n11,2,-1.5\n", "").unwrap();
    assert_eq!(numbered.values().values(), [2.0, -1.5, 0.5, 1.0]);
    let bare = read_features("5.0e-01 1\n2 -1.5\n", "").unwrap();
    assert!(bare.ids().is_none() && bare.values().values() == [0.5, 1.0, 2.0, -1.5]);
    assert_fails(read_features("12,5,1\n11,2,7\n", ""), ErrorKind::BadInput, "could hold the items or be a feature");
}

#[test]
fn features_may_be_integers_booleans_sparse_or_have_an_extra_dimension() {
    for name in ["n_1_d.npy", "csr.npz", "csc.npz", "coo.npz"] {
        assert_eq!(read_features(export(name), "").expect(name).values().values(), VALUES, "{name}");
    }
    assert_eq!(read_features(export("bool.npy"), "").unwrap().values().values(), [1.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    assert_eq!(read_features(export("two.npz"), "vector_column=text").unwrap().values().values(), VALUES);
}

#[test]
fn features_that_are_ambiguous_or_incomplete_are_refused() {
    let cases = [
        ("id,a,b\n7,\"[1, 2]\",\"[3, 4]\"\n", "set vector_column to the one of [\"a\", \"b\"]"),
        ("id,a,b\n7,1.5,2\n8,,3\n", "line 3: only 1 of its 2 numbers"),
        ("id,v\n7,[1 2]\n8,[1 2 3]\n", "line 3: the list has 3 numbers, but earlier ones have 2"),
        ("id,v\n7,[1 2 ... 9]\n", "there is no column with numbers"),
        ("id;e0;e1\n7;0,5;1,304\n", "the feature \"1,304\" is not a plain number"),
        ("id,a\n7,1.5\nThe end\n", "line 3: there are 1 cells"),
        ("id,a\n7,1\n7.0,2\n", "is listed twice"),
    ];
    for (table, words) in cases {
        assert_fails(read_features(table, ""), ErrorKind::BadInput, words);
    }
    assert_fails(read_features(export("two.npz"), ""), ErrorKind::BadInput, "set vector_column");
}

/// A log of the given items, with `rows` of features that have the given ids.
fn log_with_features(items: impl Iterator<Item = u64>, ids: Option<Ids>, values: Matrix) -> Dataset {
    dataset_of(items.flat_map(|item| [(item % 3, item), (9, item)]), [Features::new("text", ids, values).unwrap()])
}

#[test]
fn features_that_match_no_item_are_an_error() {
    let dataset = log_with_features(0..8, ids(100..108), noise(8, 4, "features"));
    assert_fails(
        try_train(&dataset, ""),
        ErrorKind::Mismatch,
        "only 0 of the 8 items in the interactions have the features",
    );
}

#[test]
fn items_that_count_from_one_do_not_fit_rows_that_count_from_zero() {
    let train = |dataset: Dataset| try_train(&dataset, "epochs=1");
    assert_fails(train(log_with_features(1..9, None, noise(8, 4, "a"))), ErrorKind::Mismatch, "count from 1 to 8");
    assert!(train(log_with_features(1..9, ids(1..9), noise(8, 4, "a"))).is_ok());
    assert_contains(&remarks(&log_with_features(1..40, None, noise(40, 4, "a")), "epochs=1"), "have no item 0");

    let mut padded = noise(40, 4, "a");
    padded.row_mut(0).fill(0.0);
    assert!(!remarks(&log_with_features(1..40, None, padded), "epochs=1").contains("have no item 0"));
}

#[test]
fn titles_are_found_in_any_table() {
    let (_, chosen) = read::titles(file_of("id,name,short\n1,a,b\n"), &options("title_column=short")).unwrap();
    assert_eq!(chosen, ["b"]);
    let tables = [
        "121::Heat, the film::Action|Crime\n122::Up::Comedy\n",
        "article_id,product_code,prod_name,detail_desc\n121.0,5,\"Heat, the film\",x\n122.0,6,Up,y\n",
        "StockCode;Description\n121;Heat, the film\n121;again\n122;Up\n",
    ];
    for table in tables {
        let (ids, titles) = read::titles(file_of(table), &Options::new()).expect(table);
        assert_eq!(
            (as_texts(&ids), titles),
            (vec!["121".into(), "122".into()], vec!["Heat, the film".into(), "Up".into()])
        );
    }
}

#[test]
fn titles_that_match_no_item_are_an_error() {
    let folder = Folder::empty();
    folder.run("printf '1,2\\n1,3\\n' > log; printf 'id,title\\nA2,Cup\\n' > titles; tmlp train --interactions log --out model");
    folder.assert_exits("tmlp report model --titles titles --out page.html", 2, "the titles have ids like \"A2\"");
}

#[test]
fn a_catalog_means_the_same_in_every_form() {
    let folder = Folder::empty();
    let forms = [
        "item_id,tags,added\n1,a|b,2024-01-02\n2,b,2024-01-13\n3,a,\n",
        "sep=;\nProducts;;;\n;item_id;tags;added\n0;1.0;a|b;02/01/2024\n1;2.0;b;13/01/2024\n2;3.0;a;NA\n3;;c;\n",
        "\"item_id\" \"tags\" \"added\"\n\"1\" 1 \"a|b\" 2024/01/02\n\"2\" 2 \"b\" 2024/01/13\n\"3\" 3 \"a\" NA\n",
        "{\"id\": 1, \"tags\": [[\"a\", \"b\"]], \"added\": \"2024-01-02\"}\n\
         {\"id\": 2, \"tags\": [\"b\"], \"added\": \"2024-01-13\"}\n{\"id\": 3, \"tags\": [\"a\"]}\n",
    ];
    for form in forms {
        folder.write("catalog", form);
        folder.run("printf '5,1\\n5,2\\n6,3\\n' > log; tmlp train --interactions log --catalog catalog --out model");
        let passing =
            |rule: &str| folder.run(&format!("tmlp topn model --user 6 --where '{rule}' | tail -n +2 | cut -f 2"));
        assert_eq!([passing("tags=a"), passing("added>2024-01-05")], ["1\n", "2\n"], "{form}");
    }
}

#[test]
fn a_catalog_in_a_legacy_encoding_or_with_ambiguous_dates_is_refused() {
    let read = |bytes: &[u8]| Catalog::read(file_of(bytes), &Options::new());
    assert_fails(read(b"id,brand\n1,Caf\xe9\n"), ErrorKind::BadInput, "in the column \"brand\" is not UTF-8");
    assert_fails(read(b"id,added\n1,01/02/2024\n"), ErrorKind::BadInput, "set day_first");
}
