//! The jobs, tests, views and tables that a live query may name, with their columns.

use std::sync::Arc;

use actix_web::HttpRequest;
use actix_web::web::{Data, Json};
use serde::Serialize;

use super::stream::{self, WorkQueue};
use super::{AppState, Problem};
use crate::Error;
use crate::actors::JobContext;
use crate::plan::live::Relation;
use crate::value::Column;

#[derive(Serialize)]
pub(super) struct Relations {
    relations: Vec<Described>,
}

#[derive(Serialize)]
struct Described {
    name: String,
    kind: &'static str,
    columns: Vec<Field>,
}

#[derive(Serialize)]
struct Field {
    name: String,
    r#type: String,
}

pub(super) async fn answer(app: Data<AppState>, request: HttpRequest) -> Result<Json<Relations>, Problem> {
    let (database, jobs) = (app.live.database(), app.engine.jobs());
    let list = move || {
        let field =
            |Column { name, kind, .. }: &Column| Field { name: name.clone(), r#type: kind.to_string() };
        let describe = |(relation, columns): (&Relation, &Vec<Column>)| Described {
            name: relation.name.clone(),
            kind: kind(relation, &jobs),
            columns: columns.iter().map(field).collect(),
        };
        let columns = database.columns().map_err(|error| Error::failed(error.message))?;
        Ok(database.planner.relations().iter().zip(columns).map(describe).collect())
    };
    Ok(Json(Relations { relations: stream::in_turn(WorkQueue::Look, &request, list).await? }))
}

fn kind(relation: &Relation, jobs: &[Arc<JobContext>]) -> &'static str {
    match jobs.iter().find(|context| context.job.name == relation.name) {
        _ if relation.is_view => "view",
        Some(context) if context.job.is_test => "test",
        Some(_) => "job",
        None => "table",
    }
}
