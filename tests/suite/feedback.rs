//! Kinds of event and amounts have strengths, and a dislike is not a like.

use crate::{common::*, logs::*};
use rand::RngExt;
use tmlp::{Dataset, ErrorKind, IdList, Model, Part, Query};

/// A third of the rows follow the user's taste, and get `mark`. The others are of any item, and get `unmark`.
fn log_with_noise(mark: fn(Row) -> Row, unmark: fn(Row) -> Row) -> Vec<Row> {
    log(|user, time, _, random| {
        if random.random_bool(0.33) {
            mark(Row::new(user, item_of_group(user, random), time))
        } else {
            unmark(Row::new(user, any_item(random), time))
        }
    })
}

fn log_of_views_and_purchases() -> Vec<Row> {
    log_with_noise(|row| Row { kind: "Purchase", ..row }, |row| Row { kind: "view", ..row })
}

fn share_in_own_group(model: &Model) -> f64 {
    share_of_users(|user| top(model, Query::user(user), 1)[0] % GROUPS == user % GROUPS)
}

#[test]
fn purchases_that_say_more_than_views_count_for_more() {
    let rows = log_of_views_and_purchases();

    let learned = reloaded(&train(&as_training(&rows), ""));
    let alike = train(&as_training(&rows), "strength.view=1 strength.PURCHASE=1");

    let kinds = &learned.describe()["strengths"]["kinds"];
    assert!(kinds["purchase"].as_f64().unwrap() > 4.0 * kinds["view"].as_f64().unwrap(), "{kinds}");
    assert_eq!(alike.describe()["strengths"]["kinds"]["purchase"], 1.0);
    let shares = [&learned, &alike].map(share_in_own_group);
    assert!(shares[0] > shares[1] + 0.05, "{shares:?}");
}

#[test]
fn a_querys_kinds_count_as_they_did_in_training() {
    let model = train(&as_training(&log_of_views_and_purchases()), "");
    let best_group = |kinds: &[&str]| {
        let query = Query { history_kinds: Some(IdList::Texts(kinds)), ..Query::history(IdList::Integers(&[1, 2])) };
        top(&model, query, 1)[0] % GROUPS
    };

    assert_eq!(best_group(&["purchase", "view"]), 1);
    assert_eq!(best_group(&["VIEW", "Purchase"]), 2);
    assert_eq!(best_group(&["view", "dislike"]), 1);
}

#[test]
fn amounts_count_only_where_they_say_something() {
    let telling = log_with_noise(|row| Row { amount: 6.0, ..row }, |row| Row { amount: 1.0, ..row });
    let idle: Vec<Row> =
        log_of_tastes().into_iter().map(|row| Row { amount: (1 + row.time % 6) as f32, ..row }).collect();
    let power = |rows: &[Row], pairs| {
        train(&as_training(rows), &format!("epochs=1 {pairs}")).describe()["strengths"]["amount_power"]
            .as_f64()
            .unwrap()
    };

    assert!(power(&telling, "") > 0.7);
    assert!(power(&idle, "") < 0.1);
    assert_eq!(power(&idle, "amount_power=1"), 1.0);
}

#[test]
fn dislikes_teach_no_taste_and_are_never_recommended() {
    // Every user dislikes items of the next group.
    let rows = log(|user, time, _, random| match random.random() {
        true => Row { amount: 5.0, ..Row::new(user, item_of_group(user, random), time) },
        false => Row { amount: 0.0, ..Row::new(user, item_of_group(user + 1, random), time) },
    });

    let model = reloaded(&train(&as_training(&rows), ""));

    assert!(share_in_own_group(&model) > 0.97);
    for row in rows.iter().filter(|row| row.amount == 0.0).step_by(50) {
        assert!(!top(&model, Query::user(row.user), 1000).contains(&row.item), "{row:?}");
        assert!(!top(&model, Query { buy_again: true, ..Query::user(row.user) }, 1000).contains(&row.item), "{row:?}");
    }
}

/// What user 1 has chosen and what they have seen, of a table whose other user has chosen all of the items 1 to 4.
#[track_caller]
fn assert_user_1(table: &str, pairs: &str, chosen: &[u64], seen: &[u64]) {
    let mut dataset = dataset_of((1..=4).map(|item| (2, item)), []);
    dataset.read_interactions(Part::Train, file_of(table), &options(pairs)).unwrap();

    let model = train(&dataset, &format!("epochs=1 {pairs}"));

    let mut found = top(&model, Query { buy_again: true, ..Query::user(1) }, 9);
    found.sort_unstable();
    assert_eq!(found, chosen, "chosen");
    let recommended = top(&model, Query::user(1), 9);
    assert_eq!((1..=4).filter(|item| !recommended.contains(item)).collect::<Vec<_>>(), seen, "seen");
}

#[test]
fn zero_and_negative_ratings_labels_and_quantities_are_no_choices() {
    assert_user_1("user,item,rating\n1,1,4\n1,2,0\n1,3,-1\n", "", &[1], &[1, 2, 3]);
    assert_user_1("1,1,4\n1,2,0\n", "", &[1], &[1, 2]);
    assert_user_1("user,item,label\n1,1,1\n1,1,0\n1,2,0\n", "", &[1], &[1, 2]);
    assert_user_1("user,item,clicked\n1,1,True\n1,2,False\n", "", &[1], &[1, 2]);
    assert_user_1("user,item,Quantity\n1,1,6.0\n1,2,-2.0\n1,3,0\n", "", &[1], &[1, 2, 3]);
    assert_user_1("user,item,label\n1,1,0\n", "", &[], &[1]);
}

#[test]
fn ratings_under_the_least_are_still_seen() {
    assert_user_1("user,item,rating\n1,1,4\n1,2,3.5\n", "min_rating=4", &[1], &[1, 2]);
    assert_user_1("user,item,rating\n1,1,-2\n1,2,-7\n", "min_rating=-5", &[1], &[1, 2]);
}

#[test]
fn a_return_undoes_a_purchase_only_if_it_is_of_everything() {
    assert_user_1("user,item,qty\n1,1,10\n1,1,-2\n1,2,3\n1,2,-3\n", "", &[1], &[1, 2]);
}

#[test]
fn a_kind_goes_by_its_name_unless_it_is_set() {
    let table = "user,item,event\n1,1,view\n1,1,remove_from_cart\n1,2,view\n1,2,Thumbs Down\n1,3,impression\n";
    assert_user_1(table, "", &[1], &[1, 2, 3]);
    assert_user_1(table, "strength.impression=0.1 strength.view=0", &[3], &[1, 2, 3]);
    assert_user_1(table, "kind_column=none", &[1, 2, 3], &[1, 2, 3]);
}

#[test]
fn zeros_and_empty_cells_that_only_fill_a_column_mean_nothing() {
    assert_user_1("user,item,rating\n1,1,0.0\n1,2,0.0\n", "", &[1, 2], &[1, 2]);
    assert_user_1("user,item,rating\n1,1,\n1,2,5\n", "", &[1, 2], &[1, 2]);
    assert_user_1("user,item,event,quantity\n1,1,view,0\n1,2,buy,2\n1,3,buy,0\n", "", &[1, 2], &[1, 2, 3]);
    assert_user_1("user,item,label\n1,1,Motown\n1,2,0\n", "", &[1, 2], &[1, 2]);
}

#[test]
fn a_quantity_that_cannot_be_read_is_refused_instead_of_counting_as_a_purchase() {
    let table = file_of("user,item,quantity\n1,1,NULL\n1,2,3\n1,2,(3)\n");
    let result = Dataset::new().read_interactions(Part::Train, table, &options(""));
    assert_fails(result, ErrorKind::BadInput, "line 4: the amount \"(3)\" is not a plain number; amount_column=none");
    let first_of_many = file_of("user,item,rating\n1,1,#DIV/0!\n1,2,0\n1,3,5\n");
    let result = Dataset::new().read_interactions(Part::Train, first_of_many, &options(""));
    assert_fails(result, ErrorKind::BadInput, "line 2: the rating");
}

#[test]
fn a_log_without_any_choice_is_refused() {
    let mut dataset = Dataset::new();
    dataset.read_interactions(Part::Train, file_of("user,item,label\n1,1,0\n"), &options("")).unwrap();
    assert_fails(try_train(&dataset, ""), ErrorKind::BadInput, "none of the interactions is a choice");
}

#[test]
fn dislikes_in_test_data_are_not_to_be_found() {
    let model = train(&as_training(&log_of_tastes()), "epochs=1");
    let rows = [Row::new(1, 9000, START), Row { amount: 0.0, ..Row::new(2, 9000, START) }];

    let evaluation = model.evaluate(&as_part(Part::Test, &rows), &options("")).unwrap();

    assert_eq!(evaluation.users, 1);
}

#[test]
fn the_strength_of_a_kind_that_is_not_there_has_no_effect() {
    let said = remarks(&as_training(&log_of_views_and_purchases()), "epochs=1 strength.cart=2");
    assert_contains(&said, "warning: strength.cart=2 has no effect");
}
