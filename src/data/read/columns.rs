//! Finding columns by the names that people give them.

use crate::{Error, Result, base::settings::Auto, ensure, error};

/// The roles that have an option, such as `user_column`, to name their column.
const ROLES_WITH_AN_OPTION: [&str; 7] = ["user", "item", "rating", "time", "kind", "amount", "label"];
/// An error message lists no more of a header than this, since the "header" may be any line of any file.
const LISTED_NAMES: usize = 20;
const LISTED_NAME_CHARS: usize = 40;

/// A column that a reader wants.
#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    /// What error messages call it.
    pub role: &'static str,
    /// Its usual names, in lower case and without punctuation. They come in groups, the likeliest first: a match in an
    /// earlier group wins, and two matches within a group are ambiguous.
    pub names: &'static [&'static [&'static str]],
    pub required: bool,
    /// The caller's own name for it, which replaces `names`.
    pub chosen: Option<&'a str>,
    /// Whether the usual names count after all, in a table that lacks the chosen one.
    pub falls_back: bool,
}

pub const USER: Column = Column::new(
    "user",
    &[
        &["userid"],
        &["user", "users", "uid", "customerid", "reviewerid", "visitorid", "memberid", "clientid", "accountid"],
        &["customer", "visitor", "member", "username", "useridx"],
        &["sessionid", "session"],
    ],
);

pub const ITEM: Column = Column::new(
    "item",
    &[
        &["itemid"],
        &[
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
        ],
        &["product", "movie", "parentasin", "isbn", "artistid", "businessid", "stockcode", "itemidx"],
    ],
);

/// In a table of items, a bare `id` is the item's.
pub const CATALOG_ITEM: Column = Column { names: &[ITEM.names[0], &["id"], ITEM.names[1], ITEM.names[2]], ..ITEM };

/// And in a table of users, the user's.
pub const LISTED_USER: Column =
    Column { names: &[USER.names[0], &["id"], USER.names[1], USER.names[2], USER.names[3]], ..USER };

pub const TITLE: Column = Column::new(
    "title",
    &[&["title"], &["name", "itemtitle", "itemname", "productname", "producttitle", "movietitle"]],
);

pub const RATING: Column = Column::new("rating", &[&["rating"], &["ratings", "overall", "stars", "score"]]).optional();

pub const TIME: Column = Column::new(
    "time",
    &[
        &["timestamp"],
        &["time", "datetime", "ts", "unixreviewtime", "eventtime", "createdat"],
        &["date", "eventdate", "orderdate", "invoicedate"],
    ],
)
.optional();

pub const KIND: Column = Column::new(
    "kind",
    &[
        &["eventtype", "eventkind", "actiontype", "interactiontype", "behaviortype", "behaviourtype"],
        &["event", "eventname", "action", "behavior", "behaviour", "interaction"],
        &["kind"],
    ],
)
.optional();

pub const AMOUNT: Column =
    Column::new("amount", &[&["quantity", "qty"], &["strength", "playcount", "plays", "count"], &["weight"]])
        .optional();

pub const LABEL: Column = Column::new("label", &[&["label"], &["clicked", "click", "isclick"], &["liked"]]).optional();

/// The value of an option such as `time_column` that ignores the column.
const NONE: &str = "none";

impl<'a> Column<'a> {
    /// A required column.
    pub const fn new(role: &'static str, names: &'static [&'static [&'static str]]) -> Self {
        Self { role, names, required: true, chosen: None, falls_back: false }
    }

    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Applies an option such as `user_column`. A column that the caller names is required.
    pub fn named(self, option: &'a Auto<String>) -> Self {
        let chosen = option.0.as_deref();
        if chosen == Some(NONE) && !self.required {
            return Self { names: &[], ..self };
        }
        let required = self.required || chosen.is_some();
        Self { chosen, required, ..self }
    }

    /// Whether the caller has said to ignore it.
    pub fn is_ignored(&self) -> bool {
        self.names.is_empty() && self.chosen.is_none()
    }

    /// The positions in `header` of the best matches. More than one means that the column is ambiguous.
    pub fn matches(&self, header: &[String]) -> Vec<usize> {
        if let Some(chosen) = self.chosen {
            let exact = positions_where(header, |name| name == chosen);
            if !exact.is_empty() {
                return exact;
            }
            let chosen = simplified(chosen);
            let similar = positions_where(header, |name| simplified(name) == chosen);
            if !similar.is_empty() || !self.falls_back {
                return similar;
            }
        }
        for group in self.names {
            let found = positions_where(header, |name| group.contains(&simplified(name).as_str()));
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }

    /// The column's position in `header`, or `None` if it is optional and absent.
    pub fn find(&self, header: &[String]) -> Result<Option<usize>> {
        match self.matches(header)[..] {
            [position] => Ok(Some(position)),
            [] if self.required => Err(self.missing_from(header)),
            [] => Ok(None),
            [first, second, ..] => Err(self.ambiguous_between(&header[first], &header[second])),
        }
    }

    fn missing_from(&self, header: &[String]) -> Error {
        let wanted = match self.chosen {
            Some(name) => format!("column {name:?}"),
            None => format!("{} column", self.role),
        };
        let shorten = |name: &String| name.chars().take(LISTED_NAME_CHARS).collect();
        let listed: Vec<String> = header.iter().take(LISTED_NAMES).map(shorten).collect();
        error!(BadInput, "there is no {wanted} among {listed:?}{}", self.advice())
    }

    fn ambiguous_between(&self, first: &str, second: &str) -> Error {
        error!(BadInput, "both {first:?} and {second:?} could be the {} column{}", self.role, self.advice())
    }

    /// The end of an error message: the option that would settle the matter, if there is one.
    fn advice(&self) -> String {
        if ROLES_WITH_AN_OPTION.contains(&self.role) { format!("; set {}_column", self.role) } else { String::new() }
    }
}

/// The position of each column in `header`. No two may be the same.
pub fn locate(columns: &[Column], header: &[String]) -> Result<Vec<Option<usize>>> {
    let positions = columns.iter().map(|column| column.find(header)).collect::<Result<Vec<_>>>()?;
    let mut taken = Vec::new();
    for &position in positions.iter().flatten() {
        ensure!(!taken.contains(&position), BadInput, "the column {:?} is chosen for two roles", header[position]);
        taken.push(position);
    }
    Ok(positions)
}

fn positions_where(header: &[String], accepts: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..header.len()).filter(|&position| accepts(&header[position])).collect()
}

/// `User ID`, `userID` and RecBole's `user_id:token` all become `userid`.
pub fn simplified(name: &str) -> String {
    name.chars()
        .take_while(|&letter| letter != ':')
        .filter(|letter| letter.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
