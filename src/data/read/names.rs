//! The names that people give columns.

use super::columns::{Column, Names};

/// RecBole's headers end each name in one of these.
const RECBOLE_TYPES: [&str; 4] = [":token", ":token_seq", ":float", ":float_seq"];

const PEOPLE: &[&str] = &[
    "user",
    "customer",
    "cust",
    "person",
    "visitor",
    "member",
    "client",
    "account",
    "reviewer",
    "buyer",
    "shopper",
    "reader",
    "listener",
    "viewer",
    "player",
    "subscriber",
    "household",
    "consumer",
    "student",
];
const THINGS: &[&str] = &[
    "item", "product", "prod", "article", "content", "sku", "stock", "goods", "listing", "variant", "offer", "movie",
    "film", "book", "track", "song", "artist", "video", "anime", "game", "news", "post", "recipe", "course", "job",
    "business", "venue", "place", "hotel", "poi",
];
const ID_WORDS: &[&str] = &["id", "idx", "uuid", "guid", "key", "code", "no", "number", "hash", "sku"];
/// They may stand between what is identified and the id word, as in `user_pseudo_id`.
const ID_QUALIFIERS: &[&str] = &["", "pseudo", "unique", "anonymous", "external"];
/// An `order_item_id` numbers the lines of an order.
const LINE_WORDS: &[&str] = &["order", "line", "cart", "invoice"];

const CLOCK_WORDS: &[&str] = &["timestamp", "datetime", "tstamp", "time", "ts", "at", "epoch"];
const DATE_WORDS: &[&str] = &["date", "dat", "dt", "on"];
/// With these, a time is that of the row's event.
const EVENT_WORDS: &[&str] = &[
    "event",
    "interaction",
    "action",
    "order",
    "ordered",
    "invoice",
    "transaction",
    "txn",
    "t",
    "purchase",
    "purchased",
    "sale",
    "sales",
    "sold",
    "click",
    "clicked",
    "view",
    "viewed",
    "visit",
    "played",
    "watched",
    "review",
    "rating",
    "rated",
    "create",
    "created",
    "occurred",
    "log",
    "logged",
    "of",
];
/// They say only how a time is written.
const FORMAT_WORDS: &[&str] =
    &["unix", "utc", "gmt", "local", "iso", "stamp", "s", "sec", "seconds", "ms", "millis", "us", "micros", "ns"];
/// With a word that starts like one of these, a time belongs to the user, the item or the export, and not to the event.
const OTHER_TIMES: &[&str] = &[
    "birth", "born", "sign", "regist", "join", "first", "last", "prev", "user", "customer", "account", "member",
    "item", "product", "releas", "publi", "launch", "expir", "due", "ship", "deliver", "updat", "modif", "export",
    "load", "ingest", "snapshot",
];

const RATING_OWNERS: &[&str] = &["user", "customer", "my", "review", "star", "book", "movie", "film"];

pub const USER: Column = Column::new(
    "user",
    &[
        Names::OneOf(&["userid"]),
        Names::OneOf(&[
            "user",
            "users",
            "uid",
            "customerid",
            "reviewerid",
            "visitorid",
            "memberid",
            "clientid",
            "accountid",
        ]),
        Names::OneOf(&["customer", "visitor", "member", "username", "useridx"]),
        Names::Rule(|words| is_id_of(PEOPLE, words)),
        Names::Rule(|words| ends_in_id_of(PEOPLE, words)),
        Names::OneOf(&["sessionid", "session"]),
    ],
);

pub const ITEM: Column = Column::new(
    "item",
    &[
        Names::OneOf(&["itemid"]),
        Names::OneOf(&[
            "item",
            "items",
            "iid",
            "productid",
            "movieid",
            "asin",
            "sku",
            "articleid",
            "bookid",
            "trackid",
            "songid",
            "videoid",
        ]),
        Names::OneOf(&["product", "movie", "parentasin", "isbn", "artistid", "businessid", "stockcode", "itemidx"]),
        Names::Rule(|words| is_id_of(THINGS, words)),
        Names::Rule(|words| ends_in_id_of(THINGS, words)),
    ],
);

/// In a table of items, a bare `id` is the item's. In one of users, it is the user's.
const BARE_ID: Names = Names::OneOf(&["id", "ids", "itemids"]);
const LISTED_ITEM_NAMES: [Names; 6] =
    [ITEM.names[0], BARE_ID, ITEM.names[1], ITEM.names[2], ITEM.names[3], ITEM.names[4]];
const LISTED_USER_NAMES: [Names; 7] =
    [USER.names[0], BARE_ID, USER.names[1], USER.names[2], USER.names[3], USER.names[4], USER.names[5]];
pub const LISTED_ITEM: Column = Column::new("item", &LISTED_ITEM_NAMES);
pub const LISTED_USER: Column = Column::new("user", &LISTED_USER_NAMES);

pub const TITLE: Column = Column::new(
    "title",
    &[
        Names::OneOf(&["title"]),
        Names::OneOf(&["name", "itemtitle", "itemname", "productname", "producttitle", "movietitle"]),
        Names::Rule(|words| is_pair_of(THINGS, &["name", "title"], &words.concat())),
    ],
);

pub const RATING: Column = Column::new(
    "rating",
    &[
        Names::OneOf(&["rating"]),
        Names::OneOf(&["ratings", "overall", "stars", "score"]),
        // A `product_rating` or an `average_rating` is the item's, and not this user's.
        Names::Rule(|words| is_pair_of(RATING_OWNERS, &["rating", "score"], &words.concat())),
    ],
)
.optional();

pub const TIME: Column = Column::new(
    "time",
    &[
        Names::OneOf(&["timestamp"]),
        Names::OneOf(&["time", "datetime", "ts", "unixreviewtime", "eventtime", "createdat"]),
        Names::Rule(|words| is_time_of_event(CLOCK_WORDS, words)),
        Names::OneOf(&["date"]),
        Names::Rule(|words| is_time_of_event(DATE_WORDS, words)),
        Names::Rule(may_be_time_of_event),
    ],
)
.optional();

pub const KIND: Column = Column::new(
    "kind",
    &[
        Names::OneOf(&["eventtype", "eventkind", "actiontype", "interactiontype", "behaviortype", "behaviourtype"]),
        Names::OneOf(&["event", "eventname", "action", "behavior", "behaviour", "interaction"]),
        Names::OneOf(&["kind"]),
    ],
)
.optional();

pub const AMOUNT: Column = Column::new(
    "amount",
    &[
        Names::OneOf(&["quantity", "qty"]),
        Names::OneOf(&["strength", "playcount", "plays", "count"]),
        Names::OneOf(&["weight"]),
    ],
)
.optional();

pub const LABEL: Column = Column::new(
    "label",
    &[Names::OneOf(&["label"]), Names::OneOf(&["clicked", "click", "isclick"]), Names::OneOf(&["liked"])],
)
.optional();

/// The words of a name, in lower case. `User ID`, `userID` and RecBole's `user_id:token` all have `user` and `id`.
pub fn words(name: &str) -> Vec<String> {
    let name = RECBOLE_TYPES.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// A name's [`words`] without anything between them.
pub fn simplified(name: &str) -> String {
    words(name).concat()
}

/// A name without the number at its end: `e` for `e12`.
pub fn stem(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit())
}

/// Whether it is what pandas, R or polars call their row numbers.
pub fn is_row_index(name: &str) -> bool {
    ["", "unnamed0", "index", "indexlevel0"].contains(&simplified(name).as_str())
}

/// Whether a name says for sure that its column holds times, however small the numbers are.
pub fn is_timestamp(name: &str) -> bool {
    let name = simplified(name);
    name == "ts" || name.contains("timestamp")
}

/// Whether a name says that its column holds the times of the events. `play_time` and the like might be durations.
pub fn is_surely_time(name: &str) -> bool {
    let words = words(name);
    is_time_of_event(DATE_WORDS, &words) || is_time_of_event(CLOCK_WORDS, &words)
}

/// Whether `name` is one of `firsts` and then one of `seconds`. Many names have nothing between their words.
fn is_pair_of(firsts: &[&str], seconds: &[&str], name: &str) -> bool {
    firsts.iter().filter_map(|first| name.strip_prefix(first)).any(|rest| seconds.contains(&rest))
}

/// Such as `personId`, `user_pseudo_id` or `id_customer`.
fn is_id_of(owners: &[&str], words: &[String]) -> bool {
    let name = words.concat();
    let mut after_owner = owners.iter().filter_map(|owner| name.strip_prefix(owner));
    after_owner.any(|rest| is_pair_of(ID_QUALIFIERS, ID_WORDS, rest)) || is_pair_of(&["id"], owners, &name)
}

/// Such as `properties.product_id`.
fn ends_in_id_of(owners: &[&str], words: &[String]) -> bool {
    (1..words.len()).any(|start| !LINE_WORDS.contains(&words[start - 1].as_str()) && is_id_of(owners, &words[start..]))
}

/// Such as `event_timestamp`, `InvoiceDate` or `t_dat`: one of `time_words`, and no word about anything else.
fn is_time_of_event(time_words: &[&str], words: &[String]) -> bool {
    let known = [CLOCK_WORDS, DATE_WORDS, EVENT_WORDS, FORMAT_WORDS];
    let is_known = |word: &String| known.iter().any(|list| list.contains(&word.as_str()));
    let has_time_word = words.iter().any(|word| time_words.contains(&word.as_str()));
    let is_one_word = |first: &[&str]| words.len() == 1 && is_pair_of(first, time_words, &words[0]);
    // "at" or "on" alone says nothing.
    let is_bare_preposition = ["at", "on"].contains(&words.concat().as_str());
    (has_time_word && words.iter().all(is_known) && !is_bare_preposition)
        || (is_one_word(EVENT_WORDS) && words[0].len() > "ton".len())
        || is_one_word(&["unix"])
}

/// Such as `checkin_time`, but not `release_date`.
fn may_be_time_of_event(words: &[String]) -> bool {
    let is_time_word = |word: &String| CLOCK_WORDS.contains(&word.as_str()) || DATE_WORDS.contains(&word.as_str());
    let is_other = |word: &String| OTHER_TIMES.iter().any(|start| word.starts_with(start));
    words.iter().any(is_time_word) && !words.iter().any(is_other)
}
