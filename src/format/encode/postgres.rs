//! The types that columns have in PostgreSQL.

use tokio_postgres::types::Type as PostgresType;

use crate::value::{Column, Type, Variety};

/// It has the OID, and the name that `pg_type` gives it.
pub(crate) fn type_of(column: &Column) -> PostgresType {
    match column.kind {
        Type::Text => PostgresType::TEXT,
        Type::Int => PostgresType::INT8,
        Type::Decimal => PostgresType::NUMERIC,
        Type::Date => PostgresType::DATE,
        Type::Bool => PostgresType::BOOL,
        Type::Float => PostgresType::FLOAT8,
        Type::Timestamp if column.variety == Variety::Clock => PostgresType::TIMESTAMP,
        Type::Timestamp => PostgresType::TIMESTAMPTZ,
        Type::Interval => PostgresType::INTERVAL,
        Type::Nested(_) => PostgresType::JSONB,
    }
}
