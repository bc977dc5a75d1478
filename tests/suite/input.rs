//! Files as people save them.

use crate::{common::*, reading::*};
use flate2::{Compression, write::GzEncoder};
use std::io::Write;
use tmlp::{ErrorKind, Features, NeighborLists, Options, Part, Result, data::read};

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn delimiters_and_line_ends_are_recognised() {
    assert_reads_as_clean("user_id\titem_id\n1\t007\n1\tb2\n22\t007\n");
    assert_reads_as_clean("\u{feff}User ID;Item ID\r\n1;007\r\n1;b2\r\n22;007");
    assert_reads_as_clean("user,item\r1,007\r1,b2\r22,007\r");
    assert_reads_as_clean("sep=;\nuser;item\n1;007\n1;b2\n22;007\n");
}

#[test]
fn a_table_needs_no_header() {
    assert_reads_as_clean("1,007\n1,b2\n22,007\n");
    assert_reads_as_clean("1;007;4,5;1700000000\n1;b2;3,0;1700000001\n22;007;5,0;1700000002\n");
}

#[test]
fn quotes_and_spaces_around_cells_are_dropped() {
    assert_reads_as_clean("\"userId\",\"movieId\"\n\"1\",\"007\"\n\"1\",\"b2\"\n\"22\",\"007\"\n");
    assert_reads_as_clean("user, item\n 1, 007 \n1, b2\n22, 007\n");
}

#[test]
fn titles_blank_rows_and_repeated_headers_are_skipped() {
    assert_reads_as_clean("Sales, May 2024\n\n,\nuserID,itemID\n1,007\n\n,\n1,b2\n22,007\n,\n\n");
    assert_reads_as_clean("Export\n1\t007\n1\tb2\n22\t007\n");
    assert_reads_as_clean("user|item\n1|007\nuser|item\n1|b2\n22|007\n");
}

#[test]
fn columns_that_are_not_needed_may_hold_anything() {
    assert_reads_as_clean(
        ",review,item_id,user_id,\n0,\"fine, \"\"really\"\"\nthanks\",007,1,\n1,,b2,1,\n2,ok,007,22\n",
    );
    assert_reads_as_clean("user,item,born\n1,007,01/02/2024\n1,b2,\n22,007,soon\n");
}

#[test]
fn a_header_may_give_types_as_recbole_does() {
    assert_reads_as_clean(
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\n\
         1\t007\t5.0\t1.7e9\n\
         1\tb2\t1.0\t1.7e9\n\
         22\t007\t2.0\t1.7e9\n",
    );
}

#[test]
fn a_table_may_be_utf_16() {
    let text = "\u{feff}user_id\titem_id\n1\t007\n1\tb2\n22\t007\n";
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_reads_as_clean(bytes);
}

#[test]
fn a_table_may_be_gzipped() {
    assert_reads_as_clean(gzip("\u{feff}User ID;Item ID\r\n1;007\r\n1;b2\r\n22;007"));
}

#[test]
fn a_table_may_be_parquet() {
    assert_reads_as_clean(fixture_bytes("interactions.parquet"));
}

#[test]
fn options_name_columns_and_filter_rows() {
    let table = "what,who,marks,when\n007,1,4,5\nb2,1,\"4,5\",6\nb3,1,2,7\n007,22,5,8\n";
    let settings = "user_column=who item_column=What rating_column=marks time_column=when min_rating=4";
    assert_eq!(chosen_pairs(table, settings), CLEAN);
}

#[test]
fn options_filter_the_rows_of_parquet_too() {
    let table = fixture_bytes("interactions.parquet");
    assert_eq!(chosen_pairs(table, "min_rating=4 split=time"), "1>007 22>007");
}

#[test]
fn an_option_makes_a_header_count_as_a_row() {
    assert_eq!(read_pairs("user,item\n1,2\n", "header=false"), "user>item 1>2");
}

#[test]
fn the_core_is_trimmed_until_nothing_in_it_is_rare() {
    // Dropping user 4 leaves item 3 with one user, and dropping that item leaves user 3 with one item.
    let dataset = read_table("1,1\n1,2\n2,1\n2,2\n3,2\n3,3\n4,3\n", "").unwrap();
    let model = train(&dataset, "core=2 epochs=1");
    assert_eq!(model.record().interactions, 4);
}

#[test]
fn mmrec_labels_fill_the_three_parts() {
    let table = "userID\titemID\trating\ttimestamp\tx_label\n0\t0\t5.0\t1\t0\n0\t1\t4.0\t2\t1\n0\t2\t4.0\t3\t2\n";

    let dataset = read_table(table, "").unwrap();

    assert_eq!(pairs_in(&dataset, Part::Train), "0>0");
    assert_eq!(pairs_in(&dataset, Part::Valid), "0>1");
    assert_eq!(pairs_in(&dataset, Part::Test), "0>2");
}

#[test]
fn times_mean_the_same_in_every_form() {
    const MICROSECONDS: i64 = 1_704_153_600_000_000;
    let forms = [
        "1704153600",
        "1704153600000",
        "1704153600000000",
        "1704153600000000000",
        "1704153600.0",
        "2024-01-02",
        "2024-01-02 00:00:00",
        "2024-01-02T00:00:00Z",
        "2024-01-02T01:00:00+01:00",
        "2024-01-02 00:00:00.000 UTC",
    ];
    for form in forms {
        assert_eq!(read::time(form.as_bytes()).unwrap(), MICROSECONDS, "{form}");
    }
}

#[test]
fn a_broken_row_gets_its_line_and_cause() {
    assert_table_refused("user,item\n1,2\n\n3\n", "", "line 4: there are 1 cells");
    assert_table_refused("user,item\r\n1,2\r\n\r\n3\r\n", "", "line 4: there are 1 cells");
    assert_table_refused("user,item\r1,2\r\r3\r", "", "line 4: there are 1 cells");
    assert_table_refused("user,item\n,2\n,3\n", "", "the user is missing in 2 of the 2 rows");
    assert_table_refused("user,item,note\n1,2,\"a\nb\"\n3,4,c,d\n", "", "line 4: there are 4 cells");
    assert_table_refused("user,item,note\n1,2,\"open\n3,4,x\n", "", "line 2: a quote is opened");
    assert_table_refused("user\titem\tnote\n1\t2\t\"12 inch\n3\t4\t7\" disc\n", "", "line 2: a quote is opened");
}

#[test]
fn an_ambiguous_or_unknown_value_gets_its_line_and_cause() {
    assert_table_refused("user;item;rating\n1;2;1,234\n", "min_rating=3", "line 2: the rating \"1,234\"");
    assert_table_refused("user,item,x_label\n1,2,train\n", "", "line 2: x_label");
}

#[test]
fn a_table_whose_columns_are_missing_or_ambiguous_is_refused() {
    assert_table_refused("", "", "the file is empty");
    assert_table_refused("1\n3\n", "", "no row has two columns");
    assert_table_refused("who,what\n1,2\n3,4\n", "", "set user_column");
    assert_table_refused(
        "user,product_id,sku\n1,2,3\n",
        "",
        "both \"product_id\" and \"sku\" could be the item column",
    );
    assert_table_refused("user,item\n1,2\n", "min_rating=3", "no rating column");
}

#[test]
fn a_gzipped_table_that_is_cut_short_is_refused() {
    let whole = gzip("1,2\n".repeat(1000));
    // The last eight bytes are gzip's trailer, so this also cuts into the data.
    let cut_short = &whole[..whole.len() - 12];
    assert!(read_table(cut_short, "").is_err());
}

#[test]
fn row_order_and_rows_given_twice_make_no_difference_to_the_model() {
    let mut rows: Vec<_> = shop_pairs().zip(&SHOP.times).collect();
    rows.extend_from_within(..50);
    rows.reverse();
    let mut table = String::from("Item;User;Time\r\n");
    for ((user, item), time) in rows {
        table += &format!("{item};{user};{time}\r\n");
    }
    let mut dataset = read_table(table, "").unwrap();
    for features in shop_features(0..SHOP_ITEMS, |row| row) {
        dataset.add_features(features).unwrap();
    }

    let model = train(&dataset, MODEL_OPTIONS);

    assert_same_file(&model, &MODEL);
}

/// What the fixtures of features hold, row by row.
const FIXTURE_VALUES: [f32; 6] = [0.5, -1.0, 0.0, 0.0, 2.0, 3.25];

fn read_features(bytes: &[u8], settings: &str) -> Result<Features> {
    Features::read("text", file_of(bytes), None, &options(settings))
}

#[test]
fn every_array_format_reads_as_the_same_numbers() {
    let names = ["f16.npy", "f32.npy", "f64_fortran.npy", "f32_big_endian.npy", "bf16.safetensors", "features.parquet"];
    for name in names {
        let features = read_features(&fixture_bytes(name), "").expect(name);
        assert_eq!(features.values().values(), FIXTURE_VALUES, "{name}");
    }
}

#[test]
fn an_array_may_be_gzipped() {
    let features = read_features(&gzip(fixture_bytes("f32.npy")), "").unwrap();
    assert_eq!(features.values().values(), FIXTURE_VALUES);
}

#[test]
fn parquet_features_bring_their_item_ids() {
    let features = read_features(&fixture_bytes("features.parquet"), "").unwrap();
    assert_eq!(as_texts(features.ids().unwrap()), ["007", "008", "009"]);
}

#[test]
fn of_two_tensors_one_must_be_chosen() {
    let two_tensors = fixture_bytes("two.safetensors");
    assert_fails(read_features(&two_tensors, ""), ErrorKind::BadInput, "set vector_column");

    let chosen = read_features(&two_tensors, "vector_column=image").unwrap();
    assert_eq!(chosen.values().width(), 1);
}

#[test]
fn an_array_must_be_as_long_as_its_header_says() {
    let whole = fixture_bytes("f32.npy");
    assert_fails(read_features(&whole[..140], ""), ErrorKind::BadInput, "ends before");
    assert_fails(read_features(&whole.repeat(2), ""), ErrorKind::BadInput, "several arrays");
}

#[test]
fn neighbour_lists_may_have_integers_of_either_width() {
    for name in ["i32.npy", "i64.npy"] {
        let lists = NeighborLists::read("text", fixture(name), None, &Options::new()).unwrap();
        let rows: Vec<_> = lists.iter().collect();
        assert_eq!(rows, [[0, 1], [1, -1]], "{name}");
    }
}

fn read_item_ids(text: &str) -> Result<Vec<String>> {
    let ids = read::item_ids(file_of(text), &Options::new())?;
    Ok(as_texts(&ids))
}

#[test]
fn item_lists_may_have_a_header_and_other_columns() {
    let lists = [
        "007\na,b\n",
        "\u{feff}007\r\n\"a,b\"\r\n\r\n",
        "item_id\n007\na,b",
        "title,Item ID\nx,007\ny,\"a,b\"\n",
        "007\tx\na,b\ty\n",
    ];
    for list in lists {
        assert_eq!(read_item_ids(list).unwrap(), ["007", "a,b"], "{list:?}");
    }
}

#[test]
fn an_item_may_be_listed_only_once() {
    assert_fails(read_item_ids("1\n2\n1\n"), ErrorKind::BadInput, "line 3: the id \"1\" is listed twice");
}
