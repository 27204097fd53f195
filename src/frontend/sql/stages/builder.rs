//! The stages so far, and what is known of each column.

use std::collections::{BTreeSet, HashMap};

use sqlparser::tokenizer::Span;

use super::stream::{Slots, Stream, StreamPath, read_by, slots_of};
use crate::frontend::sql::logical::{Id, Logical};
use crate::frontend::sql::options::Options;
use crate::frontend::sql::scalar;
use crate::frontend::sql::table::Table;
use crate::plan::Stage;
use crate::plan::expr::{Form, Syntax};
use crate::plan::relational::{Encoding, Formula, Operator, Scalar, Shuffle, Source, Step};
use crate::value::{Column, Type};

/// Labels are made of labels, so they must be cut short.
const LONGEST_LABEL: usize = 80;
const LONGEST_IN_MESSAGE: usize = 400;

pub(super) struct Builder<'a> {
    pub logical: &'a Logical,
    pub tables: &'a [Table],
    pub options: &'a Options,
    /// For each column, its type and a name for people.
    pub columns: Vec<Column>,
    /// `None` where another stage has taken one over.
    pub drafts: Vec<Option<StageDraft>>,
    /// The drafts, in the order in which they run.
    pub order: Vec<usize>,
    pub shared: HashMap<usize, Stream>,
    /// For each recursion being cut, its working table, and the columns that that has.
    pub working: HashMap<usize, (Stream, Vec<Id>)>,
    /// The order of keys that would spare the output a sort.
    pub preferred: Vec<Id>,
    /// What is read of the tables, each by its place.
    pub fields: BTreeSet<(usize, usize)>,
    pub uses_line: BTreeSet<usize>,
    pub uses_file_name: bool,
    pub uses_row_number: bool,
}

pub(super) struct StageDraft {
    pub shuffle: Shuffle,
    /// Whether more than one route may lead from it.
    pub is_shared: bool,
}

impl<'a> Builder<'a> {
    pub fn new(logical: &'a Logical, tables: &'a [Table], options: &'a Options) -> Self {
        let column =
            |(id, kind): (Id, &Type)| Column::new(logical.labels.get(&id).map_or("", |it| it), *kind);
        Self {
            logical,
            tables,
            options,
            columns: logical.types.iter().enumerate().map(column).collect(),
            drafts: Vec::new(),
            order: Vec::new(),
            shared: HashMap::new(),
            working: HashMap::new(),
            preferred: logical.order.iter().map(|key| key.column).collect(),
            fields: BTreeSet::new(),
            uses_line: BTreeSet::new(),
            uses_file_name: false,
            uses_row_number: false,
        }
    }

    pub fn new_column(&mut self, name: &str, kind: Type) -> Id {
        self.columns.push(Column::new(name, kind));
        self.columns.len() - 1
    }

    /// Names a column, unless it has a name already.
    pub fn name(&mut self, id: Id, name: impl FnOnce(&Self) -> String) {
        if self.columns[id].name.is_empty() {
            self.columns[id].name = name(self);
        }
    }

    pub fn plain(&self, ids: impl IntoIterator<Item = Id>) -> Vec<(Id, Encoding)> {
        ids.into_iter().map(|id| (id, Encoding::plain(self.columns[id].kind))).collect()
    }

    /// The columns' names, after `words` if there are any.
    pub fn listing(&self, words: &str, ids: &[Id]) -> String {
        let names: Vec<_> = ids.iter().map(|id| &*self.columns[*id].name).collect();
        if names.is_empty() { String::new() } else { format!("{words}{}", names.join(", ")) }
    }

    /// An expression with its columns' names.
    pub fn label(&self, syntax: &Syntax) -> String {
        cut(&spell(syntax, |id, _| self.columns[id].name.clone()), LONGEST_LABEL)
    }

    /// What messages call a column that stands at `place` in the text.
    fn written(&self, id: Id, place: Span) -> String {
        cut(self.logical.written.get(&place).unwrap_or(&self.columns[id].name), LONGEST_LABEL)
    }

    pub fn scalar(&self, syntax: &Syntax, slots: &Slots) -> Result<Scalar, String> {
        let label =
            cut(&spell(&scalar::unguarded(syntax), |id, place| self.written(id, place)), LONGEST_IN_MESSAGE);
        let places = HashMap::<_, _>::from_iter(
            syntax.walk().filter_map(|it| Some((scalar::as_column(it)?, it.place))),
        );
        let syntax_of_slots = respelt(syntax, |id, _| Form::Column(slots[&id]));
        let kinds = places.keys().map(|id| (slots[id], self.columns[*id].kind)).collect();
        let spelling = syntax_of_slots.to_string();
        let formula = Formula { syntax: syntax_of_slots, kinds, max_text: self.options.max_text };
        Ok(Scalar {
            spelling,
            expr: formula.try_into().map_err(|cause| format!("{label}: {cause}"))?,
            label,
            operands: read_by(syntax)
                .into_iter()
                .map(|id| (self.written(id, places[&id]), slots[&id]))
                .collect(),
            can_fail: !scalar::is_safe(syntax),
            slot: scalar::as_column(syntax).map(|id| slots[&id]),
        })
    }

    /// The slot of an expression's value, which is computed unless it is a column.
    pub fn slot(&self, path: &mut StreamPath, syntax: &Syntax) -> Result<usize, String> {
        Ok(match syntax.form {
            Form::Column(id) => path.slots[&id],
            _ => path.steps.make(Step::Compute(self.scalar(syntax, &path.slots)?)),
        })
    }

    /// The type of an expression.
    pub fn kind(&self, syntax: &Syntax) -> Result<Type, String> {
        let slots = slots_of(&Vec::from_iter(read_by(syntax)));
        Ok(self.scalar(syntax, &slots)?.expr.kind())
    }

    /// Adds a stage, whose rows have these columns. The first `key_width` are its key.
    pub fn add(&mut self, title: String, key_width: usize, operator: Operator, columns: &[Id]) -> Stream {
        self.drafts.push(None);
        self.fill(self.drafts.len() - 1, title, key_width, operator, columns)
    }

    /// The same, in a place that was kept for it.
    pub fn fill(
        &mut self,
        place: usize,
        title: String,
        key_width: usize,
        operator: Operator,
        ids: &[Id],
    ) -> Stream {
        let path = self.path_from(place, ids);
        let (key, columns) =
            (path.steps.reads[..key_width].to_vec(), ids.iter().map(|id| self.columns[*id].clone()));
        let shuffle = Shuffle::new(title, key, operator, columns.collect());
        self.drafts[place] = Some(StageDraft { shuffle, is_shared: false });
        self.order.push(place);
        Stream(vec![path])
    }

    pub fn path_from(&self, place: usize, columns: &[Id]) -> StreamPath {
        let reads = columns.iter().map(|id| Encoding::plain(self.columns[*id].kind)).collect();
        StreamPath::new(Source::Stage(place), reads, slots_of(columns))
    }

    /// Notes that the stream will be read more than once.
    pub fn share(&mut self, stream: &Stream) {
        for path in &stream.0 {
            if let Source::Stage(place) = path.source
                && let Some(draft) = &mut self.drafts[place]
            {
                draft.is_shared = true;
            }
        }
    }

    /// The stage that all of a stream comes from, and its place, if nothing else does.
    pub fn sole_source(&self, stream: &Stream) -> Option<(usize, &Shuffle)> {
        let [StreamPath { source: Source::Stage(place), .. }] = stream.0[..] else { return None };
        self.drafts[place].as_ref().filter(|draft| !draft.is_shared).map(|draft| (place, &draft.shuffle))
    }

    /// Takes a stage out, to become part of another.
    pub fn remove(&mut self, place: usize) -> Shuffle {
        self.order.retain(|other| *other != place);
        self.drafts[place].take().expect("a stage is taken over once").shuffle
    }

    pub fn finish(mut self) -> Result<Vec<Shuffle>, String> {
        if self.order.len() > Stage::MAX {
            return Err(format!(
                "the query needs more than {} stages; divide it among several jobs",
                Stage::MAX
            ));
        }
        let mut numbers = vec![0; self.drafts.len()];
        self.order.iter().enumerate().for_each(|(number, place)| numbers[*place] = number);
        let take = |place: &usize| {
            let mut shuffle = self.drafts[*place].take().expect("each stage runs once").shuffle;
            shuffle.operator.renumber(&numbers);
            shuffle
        };
        Ok(self.order.iter().map(take).collect())
    }
}

fn cut(label: &str, longest: usize) -> String {
    console::truncate_str(label, longest, "...").into_owned()
}

/// The expression with a name in place of each column.
fn spell(syntax: &Syntax, name: impl Fn(Id, Span) -> String) -> String {
    match syntax.form {
        Form::Column(id) => name(id, syntax.place),
        _ => respelt(syntax, |id, place| Form::Label(name(id, place))).to_string(),
    }
}

/// The expression with something else in place of each column.
fn respelt(syntax: &Syntax, column: impl Fn(Id, Span) -> Form) -> Syntax {
    let mut replace = |it: &Syntax| {
        if let Form::Column(id) = it.form { Some(Syntax::new(column(id, it.place), vec![])) } else { None }
    };
    syntax.replace(&mut replace)
}
