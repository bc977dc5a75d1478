//! A product table is read, understood, learned from, and kept up to date.

use crate::{common::*, logs, logs::top, products::*};
use serde_json::json;
use tmlp::{Catalog, Dataset, ErrorKind, IdList, Model, Options, Part, Query};

/// The groups of `logs`, as words of each script. Only the first has spaces.
const WORDS: [[&str; 10]; 3] = [
    ["kettle ", "tent ", "novel ", "guitar ", "jacket ", "camera ", "lamp ", "bicycle ", "puzzle ", "drill "],
    ["水壶", "帐篷", "小说", "吉他", "夹克", "相机", "台灯", "单车", "拼图", "电钻"],
    ["กาน้ำ", "เต็นท์", "นิยาย", "กีตาร์", "เสื้อ", "กล้อง", "โคมไฟ", "จักรยาน", "ปริศนา", "สว่าน"],
];

fn title_in(script: usize, item: u64) -> String {
    let adjective = WORDS[script][(item / 10 % 10) as usize].chars().rev().collect::<String>();
    format!("{adjective}{}{item}", WORDS[script][(item % logs::GROUPS) as usize])
}

fn taste_pairs() -> Vec<UserItem> {
    logs::log_of_tastes().iter().map(|row| (row.user, row.item)).collect()
}

fn columns_of(model: &Model) -> serde_json::Value {
    model.describe()["columns"].clone()
}

#[test]
fn each_column_is_taken_for_what_it_holds() {
    let catalog = catalog_of(
        0..logs::ITEMS,
        &[
            ("Product Name", &|item| format!("kettle {}", item % 5)),
            ("about", &|item| format!("A kettle that holds {item} cups of water")),
            ("maker", &|item| format!("Maker {}", item % 7)),
            ("path", &|item| format!("Home|Kitchen|shelf {}", item % 9)),
            ("cost", &|item| if item == 3 { "call us".into() } else { format!("{item},50 €") }),
            ("stock", &|item| (item % 2).to_string()),
            ("organic", &|item| ["Yes", "no", "NULL"][item as usize % 3].into()),
            ("listed", &|item| format!("2024-01-{:02}", 1 + item % 28)),
            ("postcode", &|item| format!("{item:05}")),
            ("image", &|item| format!("https://example.com/{item}.jpg")),
            ("notes", &|_| String::new()),
        ],
    );
    let dataset = with_catalog(taste_pairs(), catalog);

    let expected = json!({
        "Product Name": "title", "about": "text", "maker": "label", "path": "labels", "cost": "number", "stock": "number",
        "organic": "flag", "listed": "date", "postcode": "label", "image": "ignore", "notes": "label",
    });
    assert_eq!(columns_of(&reloaded(&train(&dataset, "epochs=1"))), expected);
    let said = remarks(&dataset, "epochs=1");
    assert_contains(&said, r#"catalog: "maker" is a label, such as "Maker 0""#);
    assert_contains(&said, r#"warning: catalog: in "cost", 1 cells are not a number, such as "call us" of item "3""#);

    let overridden = train(&dataset, "epochs=1 column.about=title column.MAKER=ignore column.postcode=number");
    assert_eq!(overridden.item_title(4).unwrap(), b"A kettle that holds 4 cups of water");
    assert_eq!(columns_of(&overridden)["maker"], "ignore");
    assert_eq!(meeting(&overridden, "postcode<2").unwrap(), [0, 1]);
    assert_fails(try_train(&dataset, "column.colour=label"), ErrorKind::InvalidArgument, "the catalog's columns are");
    assert_fails(try_train(&dataset, "column.maker=number"), ErrorKind::BadInput, "300 cells are not a number");
}

#[test]
fn titles_in_any_script_place_new_items_among_their_kind() {
    for script in 0..WORDS.len() {
        let titles = |items| catalog_of(items, &[("title", &|item| title_in(script, item))]);
        let trained = train(&with_catalog(taste_pairs(), titles(0..logs::ITEMS)), "epochs=4");
        assert!(
            trained.record().modalities[0].lift.unwrap() > 3.0,
            "script {script}: {:?}",
            trained.record().modalities
        );

        let model = updated(&reloaded(&trained), &titles(1000..1010));
        let new_items: Vec<u64> = (1000..1010).collect();
        let among_new = |user| Query { candidates: Some(IdList::Integers(&new_items)), ..Query::user(user) };
        let share =
            logs::share_of_users(|user| top(&model, among_new(user), 1)[0] % logs::GROUPS == user % logs::GROUPS);
        assert!(share > 0.9, "script {script}: {share}");
        assert_eq!(model.item_title(model.item_row(1003).unwrap()).unwrap(), title_in(script, 1003).trim().as_bytes());
    }
}

#[test]
fn a_catalog_alone_ranks_better_than_no_content() {
    let recall = |catalog: Option<&Catalog>| {
        // Few interactions, so that the items' content matters.
        let mut dataset = dataset_of(shop_pairs().filter(|pair| !is_for_testing(pair)).step_by(4), []);
        dataset.add_interactions(Part::Test, interactions(shop_pairs().filter(is_for_testing))).unwrap();
        if let Some(catalog) = catalog {
            dataset.add_catalog(catalog.clone()).unwrap();
        }
        train(&dataset, "").record().test["recall@20"]
    };
    let with_content = recall(Some(&CATALOG));
    let without = recall(None);
    assert!(with_content > 1.1 * without, "{with_content} against {without}");
}

#[test]
fn pruning_first_gives_the_same_model_also_when_some_items_never_sold() {
    for last_sold in [SHOP_ITEMS, SHOP_ITEMS - 100] {
        let pairs = shop_pairs().filter(|&(_, item)| item < last_sold.into());
        let mut dataset = dataset_of(pairs, shop_features(0..SHOP_ITEMS, |row| row));
        dataset.add_catalog(CATALOG.clone()).unwrap();
        let graph = tmlp::prune(&dataset, &small("")).unwrap();
        assert_same_file(
            &tmlp::train(&dataset, Some(&graph), &small("epochs=2")).unwrap(),
            &train(&dataset, "epochs=2"),
        );
    }
}

#[test]
fn a_warm_start_keeps_the_transform_and_takes_the_new_attributes() {
    let earlier = file_of(saved(&CATALOG_MODEL));
    let product = |item: u64| &SHOP.products[item as usize % SHOP.products.len()];
    let catalog = catalog_of(
        0..u64::from(SHOP_ITEMS) + 1,
        &[("title", &|item| product(item).title.clone()), ("price", &|item| item.to_string())],
    );
    let mut dataset = with_catalog(shop_pairs(), catalog.clone());
    let warm_start = format!("warm_start={}", earlier.path().display());
    assert_fails(try_train(&dataset, &warm_start), ErrorKind::Mismatch, "catalog.labels");

    let mut catalog = catalog;
    let categories: Vec<&str> = (0..=u64::from(SHOP_ITEMS)).map(|item| product(item).categories.as_str()).collect();
    catalog.add_text("categories", IdList::Texts(&categories)).unwrap();
    dataset = with_catalog(shop_pairs(), catalog);
    let model = train(&dataset, &warm_start);
    assert_eq!(model.describe()["features"], CATALOG_MODEL.describe()["features"]);
    assert_eq!(meeting(&model, "price>=420").unwrap(), [420]);
}

#[test]
fn sending_the_same_catalog_again_changes_nothing() {
    assert_same_file(&updated(&CATALOG_MODEL, &CATALOG), &CATALOG_MODEL);
}

#[test]
fn an_update_changes_only_the_cells_that_it_has() {
    let changes = read_catalog("id,title,categories,brand\n300,Renamed,tent|new shelf,\n5,,,Newcomer\n", "").unwrap();
    let before = &*CATALOG_MODEL;
    let model = reloaded(&updated(before, &changes));

    assert_eq!(model.item_title(300).unwrap(), b"Renamed");
    assert_eq!(model.item_title(5).unwrap(), b"");
    assert_eq!(model.item_title(301), before.item_title(301));
    assert_eq!(meeting(&model, "categories=new shelf").unwrap(), [300]);
    assert_eq!(meeting(&model, "brand=Newcomer").unwrap(), [5]);
    assert_eq!(meeting(&model, "price<20").unwrap(), meeting(before, "price<20").unwrap());
    for condition in ["categories=kettle", "brand=Brand3"] {
        let unchanged =
            |model: &Model| meeting(model, condition).unwrap().into_iter().filter(|item| ![5, 300].contains(item));
        assert!(unchanged(&model).eq(unchanged(before)), "{condition}");
    }
    assert_eq!(answers(&model), answers(before));
}

#[test]
fn a_feed_of_prices_adds_no_items() {
    let listener = listening("", |_| false);
    let feed = read_catalog("id,price\n7,1\nstranger,2\n", "").unwrap();
    let model = CATALOG_MODEL.add_catalog(&feed, &[], &listener.options).unwrap();
    assert_eq!(model.item_count(), CATALOG_MODEL.item_count());
    assert_contains(&format!("{:?}", listener.reports()), "1 of the catalog's 2 items");

    let refused =
        |text: &str, pairs: &str| CATALOG_MODEL.add_catalog(&read_catalog(text, "").unwrap(), &[], &options(pairs));
    assert_fails(refused("id,price\nstranger,2\n", ""), ErrorKind::Mismatch, "are not in the model");
    assert_fails(refused("id,price\n7,soon\n", ""), ErrorKind::BadInput, r#"such as "soon" of item "7""#);
    assert_fails(refused("id,price\n7,1\n", "column.price=label"), ErrorKind::Mismatch, "only training can change");
}

#[test]
fn an_export_of_sales_is_its_own_catalog() {
    let mut export = String::from("InvoiceNo;StockCode;Description;Quantity;UnitPrice;CustomerID\n");
    for (invoice, (user, item)) in shop_pairs().enumerate() {
        let price = if invoice % 9 == 0 { 0 } else { item + 1 };
        let customer = if invoice % 10 == 0 { String::new() } else { user.to_string() };
        export += &format!(
            "{invoice};{item};{};{};{price};{customer}\n",
            SHOP.products[item as usize].title,
            1 + invoice % 7
        );
    }
    let file = file_of(export);
    let mut dataset = Dataset::new();
    dataset.read_interactions(Part::Train, &file, &Options::new()).unwrap();
    dataset.add_catalog(Catalog::read(&file, &Options::new()).unwrap()).unwrap();

    let model = train(&dataset, "epochs=1");

    assert_eq!(columns_of(&model), json!({"Description": "title", "UnitPrice": "number"}));
    let best_seller = top(&model, Query { fallback: true, ..Query::default() }, 1)[0];
    assert_eq!(meeting(&model, &format!("UnitPrice={}", best_seller + 1)).unwrap(), [best_seller]);
}

#[test]
fn a_table_as_people_save_it_gives_the_same_catalog() {
    let model_of = |text: &str, pairs: &str| updated(&MODEL, &read_catalog(text, pairs).unwrap());
    let clean = model_of("item_id,title,price\n1,Red kettle,4.5\n2,Blue tent,7\n", "");
    let variants = [
        ("\u{feff}Products\r\n\r\nitem_id;title;price;\r\n1;Red kettle;4.5;\r\n2;\"Blue tent\";7;\r\n", ""),
        (",title,price,sku\n0,Red kettle,4.5,1\n1,Blue tent,7,2\n", "item_column=named_in_the_log"),
        ("code\ttitle\tprice\n1\tRed kettle\t9\n2\tBlue tent\t7\n1\tRed kettle\t4.5\n", "column.code=item"),
    ];
    for (text, pairs) in variants {
        assert_same_file(&model_of(text, pairs), &clean);
    }
    assert_fails(
        read_catalog("code,title\nkettle,Red\ntent,Blue\n", ""),
        ErrorKind::BadInput,
        "no row names an item column",
    );
    assert_fails(read_catalog("id,title\n", ""), ErrorKind::BadInput, "no items");
    assert_fails(
        read_catalog("id,title\n,Red kettle\n", ""),
        ErrorKind::BadInput,
        "the item is missing in 1 of the 1 rows",
    );
    assert_fails(read_catalog("id,a,A\n1,2,3\n", ""), ErrorKind::BadInput, "two columns named");
}

#[test]
fn parquet_keeps_its_lists_and_dates() {
    let model = updated(&MODEL, &Catalog::read(fixture("catalog.parquet"), &Options::new()).unwrap());
    assert_eq!(model.item_title(2).unwrap(), b"Blue tent");
    for (condition, expected) in
        [("tags=camping", [2]), ("price=4.5", [1]), ("in_stock", [1]), ("listed>2024-02-01", [2])]
    {
        assert_eq!(meeting(&model, condition).unwrap(), expected, "{condition}");
    }
}

#[test]
fn a_catalog_of_other_ids_is_refused() {
    let catalog = catalog_of(5000..5010, &[("title", &|item| format!("tent {item}"))]);
    assert_fails(try_train(&with_catalog(shop_pairs(), catalog), ""), ErrorKind::Mismatch, "are not in the catalog");
}
