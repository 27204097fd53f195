//! An expression that is ready to run, and is stored as what it was compiled from.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use crate::plan::expr::{Expr, Form, NameScope, Slot, Syntax};
use crate::value::Type;

#[derive(Clone, Deserialize)]
#[serde(try_from = "Formula")]
pub(crate) struct Compiled {
    expr: Arc<Expr>,
    /// A keyed job's plan is never stored, and has none.
    formula: Option<Arc<Formula>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Formula {
    /// Its columns are slots.
    pub syntax: Syntax,
    pub kinds: BTreeMap<usize, Type>,
    pub max_text: usize,
}

impl NameScope for &Formula {
    fn resolve(&mut self, syntax: &Syntax) -> Result<Option<Slot>, String> {
        let Form::Column(index) = syntax.form else { return Ok(None) };
        Ok(self.kinds.get(&index).map(|&kind| Slot { index, kind }))
    }
}

impl TryFrom<Formula> for Compiled {
    type Error = String;

    fn try_from(formula: Formula) -> Result<Self, String> {
        let expr = Expr::compile(&formula.syntax, &mut &formula, formula.max_text)?.into();
        Ok(Self { expr, formula: Some(formula.into()) })
    }
}

impl Compiled {
    pub(super) fn syntax(&self) -> Option<&Syntax> {
        self.formula.as_ref().map(|formula| &formula.syntax)
    }
}

impl From<Arc<Expr>> for Compiled {
    fn from(expr: Arc<Expr>) -> Self {
        Self { expr, formula: None }
    }
}

impl Deref for Compiled {
    type Target = Expr;

    #[inline(always)]
    fn deref(&self) -> &Expr {
        &self.expr
    }
}

impl Serialize for Compiled {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.formula.serialize(serializer)
    }
}
