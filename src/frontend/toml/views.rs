//! The texts of queries, and which views each uses.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::document::{KeyPath, Mistake, SqlFiles};
use super::keys::{ConfigKeys, Role};
use crate::frontend::sql::{self, Named, Options, SqlError};

const MAX_VIEWS: usize = 1000;

/// A query as the config has it.
pub(super) struct SqlText {
    pub text: String,
    /// How many of its first bytes the config does not have.
    pub lead: usize,
    /// Its `sql` or `sql_file` key.
    pub place: KeyPath,
    pub file: Option<String>,
    /// What it names in `FROM`.
    pub names: Vec<Named>,
}

impl SqlText {
    /// That of the keys `sql` and `sql_file` in `table`, if either is given.
    pub fn of(
        [sql, sql_file]: [&Option<String>; 2],
        table: &KeyPath,
        files: &SqlFiles,
        options: &Options,
    ) -> Result<Option<Self>, Mistake> {
        let (key, text) = match (sql, sql_file) {
            (Some(text), None) => ("sql", text.clone()),
            (None, Some(file)) => {
                ("sql_file", files[file].clone().map_err(|why| table.key("sql_file").mistake(why))?)
            }
            (Some(_), Some(_)) => {
                return Err(table.key("sql_file").mistake("there is `sql` too; leave out one"));
            }
            (None, None) => return Ok(None),
        };
        let mut this =
            Self { text, lead: 0, place: table.key(key), file: sql_file.clone(), names: Vec::new() };
        this.names = sql::names(&this.text, options).map_err(|error| this.mistake(error))?;
        Ok(Some(this))
    }

    pub fn mistake(&self, SqlError { message, span }: SqlError) -> Mistake {
        let span = span.start.saturating_sub(self.lead)..span.end.saturating_sub(self.lead);
        self.place.mistake(message).in_text(self.file.clone(), span)
    }
}

#[derive(Clone)]
pub(super) struct View {
    pub name: String,
    pub query: Rc<SqlText>,
}

/// By their names in lower case.
pub(super) struct Views(BTreeMap<String, View>);

impl Views {
    pub fn new(config: &ConfigKeys, files: &SqlFiles, options: &Options) -> Result<Self, Mistake> {
        let mut views = BTreeMap::new();
        for (name, keys) in &config.views {
            let place = Role::View.place(name);
            if views.len() == MAX_VIEWS {
                return Err(place.mistake(format!("a config may have {MAX_VIEWS} views")));
            }
            let query = SqlText::of([&keys.sql, &keys.sql_file], &place, files, options)?;
            let query = query.ok_or_else(|| place.mistake("missing key `sql` or `sql_file`"))?;
            views.insert(name.to_lowercase(), View { name: name.clone(), query: query.into() });
        }
        Ok(Self(views))
    }

    pub fn all(&self) -> impl Iterator<Item = &View> {
        self.0.values()
    }

    /// The views that `query` uses, itself or through others. Each comes after those that it uses.
    pub fn used_by(&self, query: &SqlText) -> Result<Vec<View>, Mistake> {
        let mut used = Vec::new();
        self.visit(query, &mut Vec::new(), &mut used).map(|()| used)
    }

    /// Each of `users` uses the next, and the last has `query`.
    fn visit<'a>(
        &'a self,
        query: &SqlText,
        users: &mut Vec<&'a str>,
        used: &mut Vec<View>,
    ) -> Result<(), Mistake> {
        for named in query.names.iter().filter(|named| !named.is_path) {
            let Some(view) = self.0.get(&named.name.to_lowercase()) else { continue };
            if let Some(start) = users.iter().position(|user| *user == view.name) {
                let cycle = [&users[start..], &[&view.name]].concat().join("` reads `");
                let message = format!("the views form a cycle: `{cycle}`");
                return Err(query.mistake(SqlError { message, span: named.span.clone() }));
            }
            if used.iter().all(|known| known.name != view.name) {
                users.push(&view.name);
                self.visit(&view.query, users, used)?;
                users.pop();
                used.push(view.clone());
            }
        }
        Ok(())
    }
}
