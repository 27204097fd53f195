//! The parameters of a request. Each mistake in them is answered with the parameter's name.

use std::str::FromStr;

use actix_web::web::Query;

use super::problem::Problem;

pub(super) type Given = Query<Vec<(String, String)>>;

pub(super) struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn new(Query(given): Given, known: &[&str]) -> Result<Self, Problem> {
        let Some((name, _)) = given.iter().find(|(name, _)| !known.contains(&&**name)) else {
            return Ok(Self(given));
        };
        Err(Problem::bad(format!("there is no parameter `{name}`; there are {}", known.join(", "))))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(given, _)| given == name).map(|(_, value)| &**value)
    }

    pub fn one(&self, name: &str) -> Result<Option<&str>, Problem> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(Problem::bad(format!("`{name}` is given twice"))),
        }
    }

    pub fn count<T: FromStr>(&self, name: &str) -> Result<Option<T>, Problem> {
        let count = self.one(name)?.map(str::parse).transpose();
        count.map_err(|_| Problem::bad(format!("`{name}` must be a whole number, 0 or more")))
    }
}
