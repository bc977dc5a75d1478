//! Files as people save them.

use crate::common::*;
use std::io::Write;
use tmlp::{Dataset, ErrorKind, Features, NeighborLists, Options, Part, Result, data::read};

const CLEAN: &str = "1>007 1>b2 22>007";

fn pairs(dataset: &Dataset, part: Part) -> String {
    let all = dataset.interactions(part).flat_map(|source| source.iter().map(|(user, item)| format!("{user}>{item}")));
    all.collect::<Vec<_>>().join(" ")
}

fn read_table(bytes: impl AsRef<[u8]>, settings: &str) -> Result<Dataset> {
    let mut dataset = Dataset::new();
    dataset.read_interactions(Part::Train, file_of(bytes), &options(settings)).map(|()| dataset)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap()
}

#[test]
fn every_usual_export_reads_as_the_clean_file() {
    let texts = [
        "user_id\titem_id\n1\t007\n1\tb2\n22\t007\n",
        "\u{feff}User ID;Item ID\r\n1;007\r\n1;b2\r\n22;007",
        "user,item\r1,007\r1,b2\r22,007\r",
        "1,007\n1,b2\n22,007\n",
        "1;007;4,5;1700000000\n1;b2;3,0;1700000001\n22;007;5,0;1700000002\n",
        "\"userId\",\"movieId\"\n\"1\",\"007\"\n\"1\",\"b2\"\n\"22\",\"007\"\n",
        "Sales, May 2024\n\n,\nuserID,itemID\n1,007\n\n,\n1,b2\n22,007\n,\n\n",
        "Export\n1\t007\n1\tb2\n22\t007\n",
        "sep=;\nuser;item\n1;007\n1;b2\n22;007\n",
        ",review,item_id,user_id,\n0,\"fine, \"\"really\"\"\nthanks\",007,1,\n1,,b2,1,\n2,ok,007,22\n",
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t007\t5.0\t1.7e9\n1\tb2\t1.0\t1.7e9\n22\t007\t2.0\t1.7e9\n",
        "user, item\n 1, 007 \n1, b2\n22, 007\n",
        "user|item\n1|007\nuser|item\n1|b2\n22|007\n",
        "user,item,date\n1,007,01/02/2024\n1,b2,\n22,007,soon\n",
    ];
    let utf16 = format!("\u{feff}{}", texts[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        texts.map(Vec::from).into_iter().chain([utf16, gzip(texts[1].as_bytes()), bytes_of("interactions.parquet")])
    {
        let shown = String::from_utf8_lossy(&bytes).into_owned();
        assert_eq!(pairs(&read_table(bytes, "").expect(&shown), Part::Train), CLEAN, "{shown}");
    }
}

#[test]
fn options_name_columns_and_filter_rows() {
    let read = |bytes: &[u8], settings| pairs(&read_table(bytes, settings).unwrap(), Part::Train);
    let table = b"what,who,marks,when\n007,1,4,5\nb2,1,\"4,5\",6\nb3,1,2,7\n007,22,5,8\n";
    assert_eq!(
        read(table, "user_column=who item_column=What rating_column=marks time_column=when min_rating=4"),
        CLEAN
    );
    assert_eq!(read(b"user,item\n1,2\n", "header=false"), "user>item 1>2");
    assert_eq!(read(&bytes_of("interactions.parquet"), "min_rating=4 split=time"), "1>007 22>007");
    assert_eq!(
        train(&read_table("1,1\n1,2\n2,1\n2,2\n3,2\n3,3\n4,3\n", "").unwrap(), "core=2 epochs=1").record().interactions,
        4
    );
}

#[test]
fn mmrec_labels_fill_the_three_parts() {
    let dataset = read_table(
        "userID\titemID\trating\ttimestamp\tx_label\n0\t0\t5.0\t1\t0\n0\t1\t4.0\t2\t1\n0\t2\t4.0\t3\t2\n",
        "",
    )
    .unwrap();
    assert_eq!([Part::Train, Part::Valid, Part::Test].map(|part| pairs(&dataset, part)), ["0>0", "0>1", "0>2"]);
}

#[test]
fn times_mean_the_same_in_every_form() {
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
    forms
        .iter()
        .for_each(|form| assert_eq!(read::value::time(form.as_bytes()).unwrap(), 1_704_153_600_000_000, "{form}"));
}

#[test]
fn what_is_ambiguous_or_broken_gets_its_line_and_cause() {
    let cases = [
        ("", "", "the file is empty"),
        ("user,item\n1,2\n\n3\n", "", "line 4: the item is missing"),
        ("user,item\r\n1,2\r\n\r\n,3\r\n", "", "line 4: the user is missing"),
        ("user,item,note\n1,2,\"a\nb\"\n3,4,c,d\n", "", "line 4: there are 4 cells"),
        ("user,item,note\n1,2,\"open\n3,4,x\n", "", "line 2: a quote is opened"),
        ("user\titem\tnote\n1\t2\t\"12 inch\n3\t4\t7\" disc\n", "", "line 2: a quote is opened"),
        ("who,what\n1,2\n3,4\n", "", "set user_column"),
        ("user,product_id,sku\n1,2,3\n", "", "both \"product_id\" and \"sku\" could be the item column"),
        ("1 2\n3 4\n", "", "no row has two columns"),
        ("user,item,time\n1,2,01/02/2024\n", "split=time", "line 2: the time \"01/02/2024\""),
        ("user;item;rating\n1;2;1,234\n", "min_rating=3", "line 2: the rating \"1,234\""),
        ("user,item\n1,2\n", "min_rating=3", "no rating column"),
        ("user,item,x_label\n1,2,train\n", "", "line 2: x_label"),
    ];
    cases
        .iter()
        .for_each(|(text, settings, words)| assert_fails(read_table(text, settings), ErrorKind::BadInput, words));
    let whole = gzip("1,2\n".repeat(1000).as_bytes());
    assert!(read_table(&whole[..whole.len() - 12], "").is_err());
}

#[test]
fn row_order_and_repeats_make_no_difference_to_the_model() {
    let reversed: Vec<_> = shop_pairs().chain(shop_pairs().take(50)).collect();
    let text: String = reversed.iter().rev().map(|(user, item)| format!("{item};{user}\r\n")).collect();
    let mut dataset = read_table(format!("Item;User\r\n{text}"), "").unwrap();
    shop_features(0..420, |row| row).into_iter().for_each(|features| dataset.add_features(features).unwrap());
    assert!(saved(&train(&dataset, "epochs=6")) == saved(&MODEL));
}

#[test]
fn every_array_format_reads_as_the_same_numbers() {
    let read = |bytes, settings| Features::read("text", file_of(bytes), None, &options(settings));
    let names = ["f16.npy", "f32.npy", "f64_fortran.npy", "f32_big_endian.npy", "bf16.safetensors", "features.parquet"];
    for (at, bytes) in names.map(bytes_of).into_iter().chain([gzip(&bytes_of("f32.npy"))]).enumerate() {
        assert_eq!(read(bytes, "").unwrap().values().values(), [0.5, -1.0, 0.0, 0.0, 2.0, 3.25], "file {at}");
    }
    let named = read(bytes_of("features.parquet"), "").unwrap();
    assert_eq!(named.ids().unwrap().iter().map(|id| id.to_string()).collect::<Vec<_>>(), ["007", "008", "009"]);
    assert_fails(read(bytes_of("two.safetensors"), ""), ErrorKind::BadInput, "set vector_column");
    assert_eq!(read(bytes_of("two.safetensors"), "vector_column=image").unwrap().values().width(), 1);
    assert_fails(read(bytes_of("i32.npy"), ""), ErrorKind::BadInput, "must be float16");
    assert_fails(read(bytes_of("f32.npy")[..140].to_vec(), ""), ErrorKind::BadInput, "ends before");
    assert_fails(read(bytes_of("f32.npy").repeat(2), ""), ErrorKind::BadInput, "several arrays");
    for name in ["i32.npy", "i64.npy"] {
        assert_eq!(
            NeighborLists::read("text", fixture(name), None, &Options::new()).unwrap().iter().collect::<Vec<_>>(),
            [[0, 1], [1, -1]]
        );
    }
}

#[test]
fn item_lists_may_have_a_header_and_other_columns() {
    let read = |text: &str| {
        read::item_ids(file_of(text), &Options::new())
            .map(|ids| ids.iter().map(|id| id.to_string()).collect::<Vec<_>>())
    };
    for text in [
        "007\na,b\n",
        "\u{feff}007\r\n\"a,b\"\r\n\r\n",
        "item_id\n007\na,b",
        "title,Item ID\nx,007\ny,\"a,b\"\n",
        "007\tx\na,b\ty\n",
    ] {
        assert_eq!(read(text).unwrap(), ["007", "a,b"], "{text}");
    }
    assert_fails(read("1\n2\n1\n"), ErrorKind::BadInput, "line 3: the id \"1\" is listed twice");
}
