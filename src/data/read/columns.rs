//! Finding columns by the names that people give them.

use crate::{Result, base::settings::Auto, ensure, error};

/// A column that a reader wants.
#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    pub role: &'static str,
    /// Groups of simplified names, the surest first. Two matches within a group are ambiguous.
    pub names: &'static [&'static [&'static str]],
    pub required: bool,
    /// The caller's own name for it.
    pub chosen: Option<&'a str>,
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
pub const RATING: Column = Column::new("rating", &[&["rating"], &["ratings", "overall", "stars", "score"]]).optional();
pub const TIME: Column = Column::new(
    "time",
    &[
        &["timestamp"],
        &["time", "datetime", "ts", "unixreviewtime", "eventtime", "createdat"],
        &["date", "eventdate", "orderdate"],
    ],
)
.optional();

impl<'a> Column<'a> {
    pub const fn new(role: &'static str, names: &'static [&'static [&'static str]]) -> Self {
        Self { role, names, required: true, chosen: None }
    }

    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    pub fn named(self, option: &'a Auto<String>) -> Self {
        Self { chosen: option.0.as_deref(), required: self.required || option.0.is_some(), ..self }
    }

    /// The places in `header` of the surest names that occur there.
    pub fn matches(&self, header: &[String]) -> Vec<usize> {
        let places =
            |accepts: &dyn Fn(&str) -> bool| (0..header.len()).filter(|&at| accepts(&header[at])).collect::<Vec<_>>();
        let groups = match self.chosen {
            Some(chosen) => {
                vec![places(&|name| name == chosen), places(&|name| simplified(name) == simplified(chosen))]
            }
            None => self.names.iter().map(|group| places(&|name| group.contains(&simplified(name).as_str()))).collect(),
        };
        groups.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
    }

    pub fn find(&self, header: &[String]) -> Result<Option<usize>> {
        let (role, found) = (self.role, self.matches(header));
        let advice = if ["user", "item", "rating", "time"].contains(&role) {
            format!("; set {role}_column")
        } else {
            String::new()
        };
        if let [first, second, ..] = found[..] {
            return Err(error!(
                BadInput,
                "both {:?} and {:?} could be the {role} column{advice}", header[first], header[second]
            ));
        }
        let wanted = self.chosen.map_or(format!("{role} column"), |name| format!("column {name:?}"));
        let shown: Vec<String> = header.iter().take(20).map(|name| name.chars().take(40).collect()).collect();
        ensure!(!found.is_empty() || !self.required, BadInput, "there is no {wanted} among {shown:?}{advice}");
        Ok(found.first().copied())
    }
}

/// `User ID`, `userID` and RecBole's `user_id:token` all become `userid`.
fn simplified(name: &str) -> String {
    name.chars()
        .take_while(|&letter| letter != ':')
        .filter(|letter| letter.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The place of each column in `header`.
pub fn locate(columns: &[Column], header: &[String]) -> Result<Vec<Option<usize>>> {
    let places = columns.iter().map(|column| column.find(header)).collect::<Result<Vec<_>>>()?;
    let shared = places.iter().enumerate().find_map(|(at, place)| place.filter(|_| places[..at].contains(place)));
    shared.map_or(Ok(places), |at| Err(error!(BadInput, "the column {:?} is chosen for two roles", header[at])))
}
