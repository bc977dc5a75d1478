//! Logs as pandas, R, databases, Spark and public data sets write them.

use crate::{common::*, folder::Folder, reading::*};
use std::fs;
use tmlp::{ErrorKind, Part};

/// 2 January 2024, at noon.
const NOON: i64 = 1_704_196_800;

/// Twelve rows, of four users and six items. `row` gets the row's number, the user and the item.
fn rows(row: impl Fn(u64, u64, u64) -> String) -> String {
    (0..12).map(|number| row(number, 500 + number / 3, 120 + number % 6) + "\n").collect()
}

fn pairs_of_rows() -> String {
    rows(|_, user, item| format!("{user}>{item}")).trim().replace('\n', " ")
}

#[track_caller]
fn times_of(cells: &[&str], settings: &str) -> Vec<i64> {
    let table: String = cells.iter().map(|cell| format!("1\t2\t{cell}\n")).collect();
    times_in(&read_table(format!("user\titem\ttimestamp\n{table}"), settings).unwrap()).unwrap()
}

#[test]
fn json_lines_are_rows() {
    assert_reads_as_clean(
        "{\"reviewerID\": 1, \"asin\": \"007\", \"text\": \"a, \\\"b\\\"\"}\r\n\n\
         {\"asin\": \"\\u00622\", \"reviewerID\": \"1\", \"helpful\": [0, 0]}\n\
         {\"reviewerID\": null, \"asin\": \"x\"}\n{\"asin\": \"y\"}\n{\"reviewerID\": 22, \"asin\": \"007\"}",
    );
    assert_eq!(read_pairs("# exported, today\n{\"user\": 1, \"item\": 2}\n", ""), "1>2");
    let nested = r#"{"user": {"id": 123456789012345678901}, "properties": {"product_id": "NA"}, "ts": 1704196800}"#;
    assert_eq!(read_pairs(nested, ""), "123456789012345678901>NA");
    assert_eq!(times_in(&read_table(nested, "").unwrap()), Some(vec![NOON]));
}

#[test]
fn other_json_is_refused_with_the_cure() {
    for json in [r#"[{"user": 1, "item": 2}]"#, "{\n  \"user\": 1\n}\n", r#"{"user": {"0": 1}, "item": {"0": 2}}"#] {
        assert_table_refused(json, "", "one object to a line");
    }
    assert_table_refused("Our log\n{\"user\": 1, \"item\": 2}\n", "", "line 1: this is no JSON object");
    assert_table_refused("{'user': 1, 'item': 2}\n", "", "Python's dicts");
    assert_table_refused("{\"user\": 1, \"item\": 2}\n{\"user\": 1, \"it", "", "line 2: this is no JSON object");
}

#[test]
fn a_key_that_the_first_lines_of_json_lack_gets_a_warning() {
    let lines = "{\"user\": 1, \"item\": 2}\n".repeat(50_000) + "{\"user\": 1, \"item\": 2, \"quantity\": -1}\n";
    assert_contains(&said_of(lines, ""), "the keys {\"quantity\"} are not read");
}

#[test]
fn reading_says_which_columns_it_took() {
    let said = said_of("contentId,personId,sessionId,eventType,when\n121,501,9000,VIEW,x\n", "");
    assert_contains(&said, r#""personId" is the user, such as "501"; "contentId" is the item, such as "121"; "#);
    assert_contains(&said, r#""eventType" is the kind, such as "VIEW"; there are no times"#);
    assert_contains(&said_of("a,b,4\n", ""), r#"column 2 is the item, such as "b"; column 3 is the rating"#);
}

#[test]
fn columns_are_found_by_rules_for_their_names() {
    let headers = [
        "user_pseudo_id,item_id,event_timestamp,event_date,user_first_touch_timestamp",
        "CustomerNo,ProductCode,InvoiceDate,signup_date,ship_date",
        "customer_id,article_id,t_dat,birth_date,release_date",
        "customer_unique_id,product_id,order_purchase_timestamp,order_approved_at,order_item_id",
        "PERSONID,CONTENTID,TRANSACTIONDATE,x,y",
        "id_user,venue_id,checkin_time,updated_at,user_agent_id",
    ];
    for header in headers {
        let dataset = read_table(format!("{header}\n1,2,2024-01-02 12:00,2001-01-01,2002-02-02\n"), "").expect(header);
        assert_eq!(
            (pairs_in(&dataset, Part::Train).as_str(), times_in(&dataset)),
            ("1>2", Some(vec![NOON])),
            "{header}"
        );
    }
    assert_eq!(chosen_pairs("User-ID;ISBN;Book-Rating;product_rating\n1;2;9;0\n1;3;4;9\n", "min_rating=5"), "1>2");
}

#[test]
fn durations_and_the_dates_of_other_things_are_no_times() {
    let dataset = read_table("user,item,watch_time,release_date,last_login_at\n1,2,36,2001-01-01,2002-02-02\n", "");
    assert_eq!(times_in(&dataset.unwrap()), None);
    let beside_a_time_of_day = read_table("user,item,time,date\n1,2,08:15,2024-01-02\n", "").unwrap();
    assert_eq!(times_in(&beside_a_time_of_day), Some(vec![NOON - 12 * 3600]));
}

#[test]
fn options_give_positions_with_or_without_a_header() {
    assert_eq!(read_pairs("007,1,5\nb2,1,4\n007,22,2\n", "user_column=2 item_column=1"), CLEAN);
    assert_eq!(read_pairs("007,1\nb2,1\n007,22\n", "user_column=2"), CLEAN);
    assert_eq!(read_pairs("what,who\n007,1\nb2,1\n007,22\n", "user_column=2 item_column=1"), CLEAN);
    assert_eq!(read_pairs("1,2\n2,1\n", "user_column=2 item_column=1"), "2>1 1>2");
    assert_eq!(read_pairs("0,1\n1,007\n1,b2\n22,007\n", "user_column=0 item_column=1"), CLEAN);
    assert_table_refused("1,2\n", "user_column=3", "there is no column \"3\" among the 2 of this table");
    assert_table_refused("1,2\n", "header=false user_column=who", "there is no column \"who\"");
}

#[test]
fn a_guess_that_cannot_be_right_is_refused_until_the_columns_are_given() {
    let kind = |number: u64| ["star", "comment"][number as usize % 2];
    let cases = [
        (rows(|n, user, item| format!("{user},2024-01-{:02}T08:00:00Z,{item},0", n + 1)), "dates", [1, 3]),
        (rows(|n, user, item| format!("{user},{},{item}", NOON as u64 + n)), "times", [1, 3]),
        (rows(|n, user, item| format!("{},{user},{item},5", 2 * n)), "row numbers", [2, 3]),
        (rows(|n, user, item| format!("{},{user},{item}", 5 * n % 12)), "row numbers", [2, 3]),
        (rows(|n, user, item| format!("{},{user},{item}", kind(n))), "a few words", [2, 3]),
        (rows(|_, user, item| format!("{user}\tview\t{item}")), "a few words", [1, 3]),
        (rows(|_, user, item| format!("{user};4.5;{item}")), "fractions", [1, 3]),
    ];
    for (table, nature, [user, item]) in cases {
        assert_table_refused(&table, "", nature);
        assert_eq!(read_pairs(&table, &format!("user_column={user} item_column={item}")), pairs_of_rows(), "{nature}");
    }
}

#[test]
fn a_test_file_may_have_one_row_for_each_user() {
    let mut dataset = tmlp::Dataset::new();
    let table = rows(|number, _, item| format!("{number}\t{item}\t5\t{NOON}"));
    dataset.read_interactions(Part::Test, file_of(table), &options("")).unwrap();
    assert!(pairs_in(&dataset, Part::Test).starts_with("0>120 1>121"));
}

#[test]
fn hours_played_are_no_times() {
    let table = rows(|number, user, item| format!("{user},{item},play,{number}.5,0"));
    assert_table_refused(&table, "", "column 4 would be the time, but \"0.5\" is neither a date nor a count");
    assert_table_refused("user,item,time\n1,2,36\n", "", "time_column=none");
    assert_eq!(times_in(&read_table(&table, "time_column=none").unwrap()), None);
    assert_eq!(times_in(&read_table("user,item,time\n1,2,36\n", "time_column=time").unwrap()), Some(vec![36]));
}

#[test]
fn without_a_header_the_time_and_the_kind_show_by_their_cells() {
    let third = read_table(format!("1,2,{NOON}\n"), "").unwrap();
    assert_eq!(times_in(&third), Some(vec![NOON]));
    assert!(third.interactions(Part::Train).all(|source| source.amounts().is_none()));

    let category_last = read_table("1,2024-01-02,2,0\n1,2024-01-03,3,7\n", "item_column=3").unwrap();
    assert!(
        category_last.interactions(Part::Train).all(|source| source.amounts().is_none() && source.times().is_some())
    );

    let fifth = read_table(format!("1,2,2520377,pv,{NOON}\n1,3,4181361,buy,{NOON}\n"), "").unwrap();
    let source = fifth.interactions(Part::Train).next().unwrap();
    assert_eq!((times_in(&fifth), source.kind(1), source.amounts()), (Some(vec![NOON; 2]), "buy", None));
}

#[test]
fn a_list_in_a_cell_is_no_id() {
    for list in ["[121, 124]", "['a', 'b']", "{1,2}", "c(1, 2)", "N1 N2 N3", "1|2|3", "[121]"] {
        assert_table_refused(format!("user\titem\n1\t{list}\n"), "", "\"item\" holds lists");
    }
    assert_table_refused("{\"user\": 1, \"item\": [1, 2]}\n", "", "holds lists");
    assert_eq!(read_pairs("user,item\n{3F25-04E0},12|34\n[deleted],Alien 3 (1992)\n", "").split(' ').count(), 4);
    assert_eq!(read_pairs("user,item\n1,1|2|3\n", "exact_ids=true"), "1>1|2|3");
}

#[test]
fn rows_of_varying_length_are_adjacency_lists_or_refused() {
    assert_eq!(read_pairs("0 11 12 13\n1 12 \n2\n3 14 11\n", ""), "0>11 0>12 0>13 1>12 3>14 3>11");
    assert_eq!(read_pairs("0\t1\t2\t3\t4\n1\t2\n", ""), "0>1 0>2 0>3 0>4 1>2");
    assert_eq!(read_pairs("5 11 12 13\n6 13 14 11\n", ""), "5>11 5>12 5>13 6>13 6>14 6>11");
    assert_eq!(read_pairs(format!("5 3 4 {NOON}\n6 4 3 {NOON}\n"), ""), "5>3 6>4");
    assert_table_refused("milk,bread,eggs\nmilk,tea\n", "", "line 2 has 2 cells and line 1 has 3");
    assert_table_refused("1,2,3\n".repeat(500) + "1,2\n", "", "line 501: there are 2 cells");
}

#[test]
fn rows_with_a_missing_id_or_time_are_left_out_and_counted() {
    for missing in ["", "\\N", "NULL", "NA", "nan", "NaN", "None", "<NA>", "\"\""] {
        let table = format!(
            "\"user\",item,ts\n1,\"007\",1\n{missing},\"x\",2\n1,b2,3\n\"2\",{missing},4\n22,007,5\n3,y,{missing}\n"
        );
        assert_eq!(read_pairs(&table, ""), CLEAN, "{missing}");
        let said = said_of(&table, "");
        for words in ["1 of 6 rows have no user", "1 of 5 rows have no item", "1 of 6 rows have no time"] {
            assert_contains(&said, words);
        }
    }
    assert_table_refused(
        format!("user,item\n1,2\n{}", "NULL,3\n".repeat(99)),
        "",
        "the user is missing in 99 of the 100",
    );
    assert_table_refused("user,item,date\n1,2,\n1,3,\n", "", "time_column=none ignores the column");
}

#[test]
fn a_quoted_word_for_missing_is_an_id() {
    let table = "user,note,item\n\"NA\",\"a,b\",Nan\nNA,\"\",x\n1,\"\"\"\",\"null\"\n";
    assert_eq!(read_pairs(table, ""), "NA>Nan 1>null");
    assert_contains(&said_of(table, ""), "the user \"NA\" is quoted or typed as text");
    assert_eq!(read_pairs("user,item\nNA,1.0\n", "exact_ids=true"), "NA>1.0");
}

#[test]
fn whole_numbers_that_are_written_as_floats_are_integers() {
    let table =
        "user,item\n17850.0,1e+05\n17850,100003\n-95.0,1.210000000000000000e+02\n0.0,1.0E7\n1.00,121.000000000\n";
    assert_eq!(read_pairs(table, ""), "17850>100000 17850>100003 -95>121 0>10000000 1>121");
    assert_eq!(read_pairs("user,item\n9007199254740993.000,1\n", ""), "9007199254740993>1");
}

#[test]
fn ids_that_are_not_all_whole_numbers_stay_as_they_are() {
    for other in ["007", "1.5", "12e3", "85123A", "1.10"] {
        assert_eq!(read_pairs(format!("user,item\n1,1.0\n1,{other}\n"), ""), format!("1>1.0 1>{other}"));
    }
}

#[test]
fn ids_that_have_lost_digits_are_refused() {
    for rounded in ["1.2345678901234568e+17", "5.01235E+12"] {
        assert_table_refused(format!("user,item\n1,{rounded}\n1,5\n"), "", "has been rounded");
    }
    assert_table_refused(fixture_bytes("exports/rounded.parquet"), "", "has been rounded");
}

#[test]
fn parquets_types_give_the_ids_that_text_would() {
    for name in ["exports/uuids.parquet", "exports/bytes.parquet"] {
        let dataset = read_table(fixture_bytes(name), "").unwrap();
        assert_eq!(
            pairs_in(&dataset, Part::Train),
            "f0000000-0000-0000-0000-000000000001>121 00000000-0000-0000-0000-000000000002>1152921504606846977"
        );
        assert_eq!(times_in(&dataset), Some(vec![NOON; 2]));
    }
    assert_eq!(read_pairs(fixture_bytes("exports/floats.parquet"), ""), "1>NA 22>c");
    assert_eq!(chosen_pairs(fixture_bytes("exports/floats.parquet"), ""), "1>NA");
}

#[test]
fn ids_that_look_like_names_do_not_make_a_header() {
    assert_eq!(read_pairs("user:1,item:5\nuser:2,item:5\n", ""), "user:1>item:5 user:2>item:5");
    assert_eq!(read_pairs("user_1,item_5\nuser_2,item_6\n", ""), "user_1>item_5 user_2>item_6");
    assert_eq!(read_pairs("0,1\n0,7\n1,1\n", ""), "0>1 0>7 1>1");
    assert_eq!(read_pairs("0,1\n1,2\n2,3\n", ""), "0>1 1>2 2>3");
    assert_contains(&said_of("0,1\n0,7\n1,1\n", ""), "if it is pandas' header, set header=true");
    assert_eq!(read_pairs("0,1\n0,7\n1,1\n", "header=true"), "0>7 1>1");
    assert_eq!(read_pairs("V1,V2\nV7,V2\n", ""), "V1>V2 V7>V2");
}

#[test]
fn headers_that_programs_make_up_are_skipped() {
    for header in ["0,1", "V1,V2", "_c0,_c1", "\"column0\",\"column1\""] {
        let table = format!("{header}\n{}", rows(|_, user, item| format!("{user},{item}")));
        assert_eq!(read_pairs(table, ""), pairs_of_rows(), "{header}");
    }
    assert_reads_as_clean("0,1\n1,007\n1,b2\n22,007\n");
    assert_reads_as_clean(",0,1\n0,1,007\n1,1,b2\n2,22,007\n");
}

#[test]
fn movielens_r_numpy_and_hive_have_their_own_delimiters() {
    assert_reads_as_clean("1::007::5::978300760\r\n1::b2::3::978302109\r\n22::007::3::978301968\r\n");
    assert_reads_as_clean("1 007\n 1   b2 \n22 007\n");
    assert_reads_as_clean("# user item rating\n1 007 5\n1 b2 4\n22 007 3\n");
    assert_reads_as_clean("# Some user and item data\n% more\n1 007\n1 b2\n22 007\n");
    assert_reads_as_clean("1\x01007\n1\x01b2\n22\x01007\n");
    assert_reads_as_clean("\"user\" \"item\"\n\"1\" 1 \"007\"\n\"2\" 1 \"b2\"\n\"7\" 22 \"007\"\n\"8\" NA \"x\"\n");
    assert_reads_as_clean("\"user\"\t\"item\"\n\"1\"\t1\t007\n\"2\"\t1\tb2\n\"3\"\t22\t007\n");
    assert_reads_as_clean("user,review,item\n1,\"said \\\"no\\\", twice\",007\n1,,b2\n22,,007\n");
}

#[test]
fn the_lines_that_database_clients_add_are_skipped() {
    assert_reads_as_clean("user_id|item_id\n1|007\n1|b2\n22|007\n(3 rows)\n");
    assert_reads_as_clean(
        " user_id | item_id \n---------+---------\n       1 | 007\n       1 | b2\n      22 | 007\n(3 rows)\n\n",
    );
    assert_reads_as_clean(
        "+------+------+\n| user | item |\n+------+------+\n| 1 | 007 |\n| 1 | b2 |\n| 22 | 007 |\n+------+------+\n",
    );
}

#[test]
fn times_are_read_as_databases_and_spreadsheets_write_them() {
    let forms = [
        "2024-01-02 04:00:00.000 -0800",
        "2024-01-02 13:00:00 +01:00",
        "2024-01-02 12:00:00 +0000 UTC",
        "2024-01-02 13:00:00 +0100 CET",
        "2024-01-02 14:00:00+02",
        "2024/01/02 12:00",
        "2024/1/2 12:00:00 PM",
        "02.01.2024 12:00",
        "2 Jan 2024 12:00",
        "02-JAN-24 12:00:00",
        "January 2, 2024, 12:00 pm",
        "Tue, 02 Jan 2024 12:00:00 GMT",
        "Tue Jan 02 13:00:00 +0100 2024",
        "20240102120000",
        "45293.5",
    ];
    for form in forms {
        assert_eq!(times_of(&[form], ""), [NOON], "{form}");
    }
    assert_eq!(times_of(&["20240102"], ""), [NOON - 12 * 3600]);
    assert_eq!(times_of(&["20240102", "20240199"], ""), [20_240_102, 20_240_199]);
}

#[test]
fn a_day_above_twelve_settles_the_order_of_all_dates() {
    let later = NOON + 11 * 86_400;
    assert_eq!(times_of(&["02-01-2024 12:00", "13-01-2024 12:00"], ""), [NOON, later]);
    assert_eq!(times_of(&["1/2/24 12:00", "1/13/24 12:00"], ""), [NOON, later]);
    assert_eq!(times_of(&["02/01/2024 12:00"], "day_first=true"), [NOON]);
    assert_eq!(times_of(&["01/02/2024 12:00"], "day_first=false"), [NOON]);
    assert_table_refused("user,item,date\n1,2,01/02/2024\n", "", "set day_first to true or false");
    assert_table_refused(
        "user,item,date\n1,2,13/02/2024\n1,2,02/13/2024\n",
        "",
        "line 3: the time \"02/13/2024\" is not written like",
    );
}

#[test]
fn a_time_that_cannot_be_read_is_an_error_that_says_how_to_ignore_it() {
    for table in ["user,item,date\n1,2,soon\n", "user,item,ts\n1,2,2024-01-02 12:00 PST\n"] {
        assert_table_refused(table, "", "nor a date like 2024-12-31; time_column=none ignores the column");
        assert_eq!(read_pairs(table, "time_column=none"), "1>2");
    }
}

#[test]
fn a_table_may_be_compressed_with_zstd() {
    assert_reads_as_clean(zstd::encode_all(&b"1,007\n1,b2\n22,007\n"[..], 0).unwrap());
}

#[test]
fn a_format_that_is_not_read_is_named() {
    let zip = |name: &str| [&b"PK\x03\x04"[..], &[0; 22], &[name.len() as u8, 0, 0, 0], name.as_bytes()].concat();
    let starts = [
        (b"BZh91AY&SY\0".to_vec(), "bzip2"),
        (b"\xfd7zXZ\0\0".to_vec(), "xz"),
        (b"ARROW1\0\0".to_vec(), "Feather"),
        (b"\x80\x04\x95\0".to_vec(), "pickle"),
        (b"u\0s\0e\0r\0".to_vec(), "UTF-16"),
        (zip("log.csv"), "unzip it"),
        (zip("[Content_Types].xml"), "save the sheet as CSV"),
    ];
    for (start, words) in starts {
        assert_table_refused(start, "", words);
    }
    assert_contains(&said_of(b"user,item\n1,caf\xe9\n", ""), "is not UTF-8; convert the file");
}

fn folder_of(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

#[test]
fn a_folder_of_parts_is_one_table_with_its_partitions_as_columns() {
    let folder = folder_of(&[
        ("_SUCCESS", b""),
        (".part-0.csv.crc", b"crc\0"),
        ("event=buy/date=2024-01-02 12%3A00/part-0.csv", b"user,item\n"),
        ("event=buy/date=2024-01-02 12%3A00/part-1.csv", b"user,item\n1.0,007\n1.0,b2\n"),
        ("event=buy/date=2024-01-02 12%3A00/part-2.csv", b""),
        ("event=view/date=2024-01-03 12%3A00/part-0.csv", b"item,user\n007,22\n"),
        ("event=view/date=__HIVE_DEFAULT_PARTITION__/part-0.csv", b"user,item\n3,x\n"),
    ]);

    let dataset = read_log(&folder, &options("")).unwrap();

    assert_eq!(pairs_in(&dataset, Part::Train), CLEAN);
    assert_eq!(times_in(&dataset), Some(vec![NOON, NOON, NOON + 86_400]));
    assert_eq!(dataset.interactions(Part::Train).next().unwrap().kind(2), "view");
}

#[test]
fn parts_may_be_parquet_or_have_no_header() {
    let parquet = fixture_bytes("interactions.parquet");
    let dataset = read_log(folder_of(&[("a", &parquet), ("b", &parquet)]), &options("")).unwrap();
    assert_eq!(pairs_in(&dataset, Part::Train), format!("{CLEAN} {CLEAN}"));
    let dataset = read_log(folder_of(&[("a", b"1,007\n1,b2\n"), ("b", b"22,007\n")]), &options("")).unwrap();
    assert_eq!(pairs_in(&dataset, Part::Train), CLEAN);
}

#[test]
fn a_folder_that_is_not_one_whole_table_is_refused() {
    let part: (&str, &[u8]) = ("part-0", b"user,item\n1,2\n3,4\n5,6\n");
    let cases: [(&str, &[u8], &str); 4] = [
        ("_temporary/0/part-1", b"x", "has not finished"),
        ("_delta_log/0.json", b"x", "Delta table"),
        ("part-1", b"a,b\n1,2\n", "part-1: it lacks \"user\""),
        ("part-1", b"user,item\n1,2,3\n", "part-1: line 2: there are 3 cells"),
    ];
    for (name, bytes, words) in cases {
        assert_fails(read_log(folder_of(&[part, (name, bytes)]), &options("")), ErrorKind::BadInput, words);
    }
}

#[test]
fn the_command_takes_several_logs_that_each_name_their_own_columns() {
    let folder = Folder::empty();
    folder.run("printf 'who,what\\n1,2\\n1,3\\n' > a.csv; printf '2,7\\n4,7\\n' > b.csv");
    let train = "tmlp train --interactions a.csv b.csv --out model --set user_column=who --set item_column=what";

    folder.run(&format!("{train} --set user_column@b.csv=2 --set item_column@b.csv=1"));

    assert_eq!(folder.run("tmlp topn model --user 7 | cut -f 2"), "item_id\n3\n");
    folder.assert_exits(&format!("{train} --set user_column@c.csv=2"), 2, "the command names no file \"c.csv\"");
}
